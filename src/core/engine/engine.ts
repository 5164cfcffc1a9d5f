import { setTimeout as sleep } from "node:timers/promises";
import { isTransient, messageOf, OnceguardError } from "../errors.js";
import { Renewer } from "../lease/renewer.js";
import type { Connection } from "../redis/connection.js";
import { closed } from "../redis/faults.js";
import { type AuditLimits, Sweeper } from "../sweep/sweeper.js";
import { openLayout } from "./layout.js";
import type { Partition } from "./partition.js";
import type { Program } from "./program.js";
import { Replication } from "./replication.js";
import { ServerFacts } from "./server.js";
import type { Result, Step } from "./step.js";
import { Store } from "./store.js";
import { Wakeups } from "./wakeups.js";

const UPKEEP_INTERVAL = 30_000;
const INSIST_DELAY = 200;

interface EngineSettings {
  namespace: string;
  partitions: number | undefined;
  allowEviction: boolean;
  minReplicas: number;
  audit: AuditLimits;
  onWarning(warning: OnceguardError): void;
}

/** What all features of one guard share, and its life from first use to `close`. */
export class Engine {
  readonly renewer: Renewer = new Renewer(this);
  readonly wakeups: Wakeups;
  /** Known once the namespace is open, and looked at again now and then. */
  readonly server: ServerFacts;
  private readonly sweeper: Sweeper;
  private readonly stoppers = new Set<() => Promise<void>>();
  private store: Store | undefined;
  private opening: Promise<Store> | undefined;
  private closing: Promise<void> | undefined;
  private hasEnded = false;
  private upkeep: NodeJS.Timeout | undefined;

  constructor(
    readonly connection: Connection,
    readonly settings: EngineSettings,
  ) {
    this.wakeups = new Wakeups(connection, settings.namespace);
    this.server = new ServerFacts(connection, settings.allowEviction);
    this.sweeper = new Sweeper(this);
    this.stoppers.add(() => connection.windDown());
  }

  get isClosing(): boolean {
    return this.closing !== undefined;
  }

  /** Opens the namespace. That waits for the first step, so that plain lists and channels need no key of ours. */
  open(): Promise<Store> {
    this.opening ??= this.openStore().catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    });
    return this.opening;
  }

  /** Runs a step in `partition`, by default the one that its key belongs to. */
  run(program: Program, step: Step, partition?: Partition): Promise<Result> {
    if (this.isClosing && (step.terms.startsWork || this.hasEnded)) return Promise.reject(closed());
    if (this.store === undefined) return this.open().then(() => this.run(program, step, partition));
    if (step.terms.startsWork && this.server.eviction.drops === "any key") {
      return this.server.refuseIfEvictsAnyKey().then(() => this.run(program, step, partition));
    }
    return this.store.submit(program, step, partition);
  }

  /** Runs a step again and again until Redis answers or the guard is closed. */
  async insist(program: Program, step: Step, partition?: Partition, resent = false): Promise<Result> {
    for (let unknown = resent; ; ) {
      try {
        const result = await this.run(program, step, partition);
        result.resent ||= unknown;
        return result;
      } catch (error) {
        if (!isTransient(error)) throw error;
        unknown ||= error.outcomeUnknown;
        await sleep(INSIST_DELAY, undefined, { ref: false });
      }
    }
  }

  /** Reports a fault that has no caller to throw to. */
  readonly warn = (warning: unknown): void => {
    if (this.hasEnded) return;
    const error =
      warning instanceof OnceguardError
        ? warning
        : new OnceguardError("HANDLER_FAILED", messageOf(warning), { cause: warning });
    try {
      this.settings.onWarning(error);
    } catch (thrown) {
      process.emitWarning(`onWarning threw: ${messageOf(thrown)}`);
    }
  };

  /** Has `close` stop a consumer, listener or schedule. Returns the way to take that back. */
  stopOnClose(stop: () => Promise<void>): () => void {
    if (this.isClosing) throw closed();
    this.stoppers.add(stop);
    return () => this.stoppers.delete(stop);
  }

  /** Starts no more work, gives running work `wait` milliseconds to be recorded, then lets go of everything. */
  close(wait: number): Promise<void> {
    this.closing ??= this.shutDown(wait);
    return this.closing;
  }

  private async openStore(): Promise<Store> {
    const { namespace, partitions, audit } = this.settings;
    const [layout] = await Promise.all([openLayout(this.connection, namespace, partitions), this.server.refresh()]);
    const replication = new Replication(
      this.connection,
      this.settings.minReplicas,
      this.server.fewestReplicas,
      this.warn,
    );
    const store = new Store(this.connection, namespace, layout, replication, this.server, {
      onBatch: (partition, steps, due) => this.sweeper.afterBatch(partition, steps, due),
      onWarning: this.warn,
    });
    await this.sweeper.storeLimits(store, audit);
    if (this.hasEnded) throw closed();
    this.upkeep = setInterval(() => {
      for (const partition of store.known) this.sweeper.start(partition);
      this.server.refresh().catch(() => {}); // the last answer stands
    }, UPKEEP_INTERVAL).unref();
    this.store = store;
    return store;
  }

  private async shutDown(wait: number): Promise<void> {
    const deadline = performance.now() + wait;
    let stopping = true;
    void Promise.allSettled([...this.stoppers].map(async (stop) => stop())).then(() => {
      stopping = false;
    });
    this.sweeper.stop();
    this.wakeups.wakeAll();

    const isBusy = (): boolean =>
      stopping ||
      this.renewer.size > 0 ||
      (this.store?.lanes.some((lane) => !lane.isIdle) ?? this.opening !== undefined);
    await new Promise(setImmediate);
    while (isBusy() && performance.now() < deadline) await sleep(2);

    this.hasEnded = true;
    clearInterval(this.upkeep);
    this.renewer.close(closed());
    for (const lane of this.store?.lanes ?? []) lane.abandon(closed());
    await Promise.all([this.wakeups.close(), this.connection.close()]);
  }
}
