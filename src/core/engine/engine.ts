import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, OnceguardError } from "../errors.js";
import { Renewer } from "../lease/renewer.js";
import { migrate } from "../migration/index.js";
import type { Argument, Connection } from "../redis/connection.js";
import { closed } from "../redis/faults.js";
import { type AuditLimits, Sweeper } from "../sweep/sweeper.js";
import { untilAnswered } from "../until-answered.js";
import { Gate } from "./gate.js";
import { isCurrent, openLayout } from "./layout.js";
import type { Operation, Receiver, Result } from "./operation.js";
import type { Partition } from "./partition.js";
import type { Program } from "./program.js";
import { SecondLink, type SecondLinkSettings } from "./second-link.js";
import { ServerFacts } from "./server.js";
import { Store } from "./store.js";
import { Wakeups } from "./wakeups.js";

const UPKEEP_INTERVAL = 60_000;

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
  private readonly gate = new Gate();
  private store: Store | undefined;
  private opening: Promise<Store> | undefined;
  private closing: Promise<void> | undefined;
  private hasEnded = false;
  /** Operations that `runUntilAnswered` has under way. */
  private repeating = 0;
  private afterClose: { link: SecondLink; operations: number } | undefined;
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

  /** Opens the namespace. That waits for the first operation, so that plain lists and channels need no key of ours. */
  open(): Promise<Store> {
    this.opening ??= this.openStore().catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    });
    return this.opening;
  }

  /** Whether the namespace exists in this release's format, so that opening it would change nothing. */
  async isInUse(): Promise<boolean> {
    return this.store !== undefined || isCurrent(this.connection, this.settings.namespace);
  }

  /** The namespace, for a caller that has had an answer from it. */
  get opened(): Store {
    return this.store as Store;
  }

  /** If not, `whenOpen` waits. */
  get isOpen(): boolean {
    return this.store !== undefined && !this.gate.isShut;
  }

  /** Calls `use` at once if the namespace is open, and otherwise in the order of these calls once it is. */
  whenOpen<T>(use: (store: Store) => Promise<T>): Promise<T> {
    if (this.isOpen) return use(this.opened);
    if (this.hasEnded) return Promise.reject(closed());
    return new Promise((resolve, reject) => {
      const start = (): void => resolve(use(this.opened));
      this.gate.after(() => this.open(), start, { reject });
    });
  }

  /** Runs an operation in `partition`, by default the one that its key belongs to. */
  run(program: Program, operation: Operation, partition?: Partition): Promise<Result> {
    return new Promise((resolve, reject) => this.send(program, operation, { resolve, reject }, partition));
  }

  /** `run`, without a promise. */
  send(program: Program, operation: Operation, receiver: Receiver, partition?: Partition): void {
    const { startsWork } = operation.params;
    if (this.isClosing && (startsWork || this.hasEnded)) receiver.reject(closed());
    else if (this.isOpen && !(startsWork && this.server.eviction.drops === "any key")) {
      this.opened.send(program, operation, receiver, partition);
    } else this.sendLater(program, operation, receiver, partition);
  }

  /** `run`, for the operation that ends a lease. Work that outlasted `close` is still recorded, or it would run again. */
  runEnding(program: Program, operation: Operation, partition: Partition): Promise<Result> {
    return this.hasEnded ? this.runAfterClose(program, operation, partition) : this.run(program, operation, partition);
  }

  /** Runs an operation again and again until Redis answers or the guard is closed. `close` waits for it. */
  async runUntilAnswered(
    program: Program,
    operation: Operation,
    partition?: Partition,
    resent = false,
  ): Promise<Result> {
    let unknown = resent;
    this.repeating++;
    try {
      const result = await untilAnswered(
        () => this.run(program, operation, partition),
        (fault) => {
          unknown ||= fault.outcomeUnknown;
          return true;
        },
      );
      result.resent ||= unknown;
      return result;
    } finally {
      this.repeating--;
    }
  }

  /** A plain command that only reads, with Buffers in its reply. As with an operation, one lost reply never fails it. */
  read(command: string, args: Argument[]): Promise<unknown> {
    let tries = 0;
    return untilAnswered(
      () => this.connection.callBuffer(command, args),
      () => ++tries < 2,
    );
  }

  /** Known once the namespace is open. */
  secondLinkSettings(): SecondLinkSettings {
    return { connection: this.connection.plainSettings(), store: this.opened.settings };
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

  private sendLater(
    program: Program,
    operation: Operation,
    receiver: Receiver,
    partition: Partition | undefined,
  ): void {
    const send = (): void => this.send(program, operation, receiver, partition);
    if (!this.isOpen) this.gate.after(() => this.open(), send, receiver);
    else this.server.refuseIfEvictsAnyKey().then(send, (error: unknown) => receiver.reject(error));
  }

  private async openStore(): Promise<Store> {
    const { connection, server } = this;
    const { namespace, partitions, minReplicas, audit } = this.settings;
    const askedAt = performance.now();
    const [layout, [seconds, micros]] = await Promise.all([
      openLayout(connection, namespace, partitions),
      connection.call("TIME", []) as Promise<[string, string]>,
      server.refresh(),
    ]);
    const facts = { firstReplicas: server.fewestReplicas, writesToDisk: server.hasAppendOnlyFile };
    const clockAhead = Number(seconds) * 1000 + Number(micros) / 1000 - askedAt;
    const store: Store = new Store(
      connection,
      { namespace, layout, minReplicas, clockAhead, ...facts },
      {
        openWriter: () => connection.dedicated(),
        onBatch: (partition, operations, due) => this.sweeper.afterBatch(partition, operations, due),
        onWarning: this.warn,
        migrate: (partition) =>
          migrate(partition.prefix, (program, operation) => store.submit(program, operation, partition)),
      },
    );
    await this.sweeper.storeLimits(store, audit);
    if (this.hasEnded) throw closed();
    this.upkeep = setInterval(() => {
      for (const partition of store.known) this.sweeper.start(partition);
      this.server.refresh().catch(() => {}); // the last answer stands
    }, UPKEEP_INTERVAL).unref();
    this.store = store;
    return store;
  }

  private async runAfterClose(program: Program, operation: Operation, partition: Partition): Promise<Result> {
    this.afterClose ??= { link: new SecondLink(this.secondLinkSettings()), operations: 0 };
    const { afterClose } = this;
    afterClose.operations++;
    try {
      return await new Promise((resolve, reject) =>
        afterClose.link.send(program, operation, partition.prefix, { resolve, reject }),
      );
    } finally {
      if (--afterClose.operations === 0) await afterClose.link.close();
    }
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
      this.repeating > 0 ||
      (this.store?.batchers.some((batcher) => !batcher.isIdle) ?? this.opening !== undefined);
    await new Promise(setImmediate);
    while (isBusy() && performance.now() < deadline) await sleep(2);

    this.hasEnded = true;
    clearInterval(this.upkeep);
    this.renewer.close(closed());
    for (const batcher of this.store?.batchers ?? []) batcher.abandon(closed());
    await Promise.all([this.wakeups.close(), this.connection.close()]);
  }
}
