import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { startProxy, type TestProxy } from "../support/proxy.js";
import { now } from "./common.js";
import type { FencedResource } from "./resource.js";

export interface ClientSettings {
  library: string;
  url: string;
  options: object;
  seed: number;
  began: number;
  rate: number;
  kinds: string[];
}

/** A place for one client process at a time, with its own proxy in front of every server. */
export class Seat {
  /** Every process that has sat here. `endedAt` is set for those that were killed. */
  readonly lives: { who: string; file: string; endedAt?: number }[] = [];
  readonly crashes: string[] = [];
  readonly proxies = new Map<number, TestProxy>();
  private child!: ChildProcess;
  private milestones = new Map<string, () => void>();
  private exited!: Promise<unknown>;

  constructor(
    readonly index: number,
    private readonly folder: string,
    private readonly settings: ClientSettings,
    private readonly resource: FencedResource,
  ) {}

  async open(ports: number[]) {
    for (const port of ports) this.proxies.set(port, await startProxy(port));
    await this.start();
  }

  /** Resolves when the process has connected. */
  start() {
    const who = `c${this.index}.${this.lives.length}`;
    const life = { who, file: join(this.folder, `${who}.jsonl`) };
    const proxyPorts = Object.fromEntries([...this.proxies].map(([port, proxy]) => [port, proxy.port]));
    const seed = this.settings.seed * 1000 + this.index * 100 + this.lives.push(life);
    const child = fork("test/chaos/client/main.js", [JSON.stringify({ ...this.settings, ...life, seed, proxyPorts })], {
      execArgv: [],
      // A copy of the library outside the checkout finds its dependencies here.
      env: { ...process.env, NODE_PATH: "node_modules" },
    });
    child.on("message", ({ question, reached, ...request }: never) => {
      if (reached) this.milestones.get(reached)?.();
      else child.send({ question, ...this.resource.use(request) }, () => {});
    });
    this.child = child;
    this.exited = once(child, "exit").then(([status]) => status && this.crashes.push(who));
    return this.reached("ready");
  }

  tell(order: string, details = {}) {
    this.child.send({ order, ...details }, () => {});
  }

  ask(order: string, milestone: string, details = {}) {
    this.tell(order, details);
    return this.reached(milestone);
  }

  private reached(milestone: string) {
    return Promise.race([new Promise<void>((resolve) => this.milestones.set(milestone, resolve)), this.exited]);
  }

  signal(name: NodeJS.Signals) {
    this.child.kill(name);
  }

  async kill() {
    if (this.child?.kill("SIGKILL")) await this.exited;
    for (const proxy of this.proxies.values()) proxy.cut();
    const life = this.lives.at(-1);
    if (life) life.endedAt ??= now();
  }

  async close() {
    this.tell("close");
    await this.exited;
  }

  async discard() {
    await this.kill();
    await Promise.all([...this.proxies.values()].map((proxy) => proxy.stop()));
  }
}
