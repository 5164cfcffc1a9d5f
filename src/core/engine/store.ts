import { performance } from "node:perf_hooks";
import { hasCode, OnceguardError } from "../errors.js";
import { newToken } from "../lease/token.js";
import type { Connection } from "../redis/connection.js";
import { Refusal } from "../redis/faults.js";
import { lossKey, partitionPrefix, slotPartitionPrefix, wakeChannel } from "../redis/keys.js";
import { SlotTags, slotOf } from "../redis/slots.js";
import { type Answer, Batcher } from "./batcher.js";
import type { Results } from "./frame.js";
import { FORMAT, type Layout, storeLayout, unknownFormat } from "./layout.js";
import logLua from "./log-event.lua";
import { type Operation, Params, type ParamsFields, type Receiver, type Result } from "./operation.js";
import type { Pending } from "./outbox.js";
import { Partition, partitionIndex } from "./partition.js";
import { Program } from "./program.js";
import { Replication } from "./replication.js";

const LOG = new Program(logLua).unconfirmed();
const CONFIRMED_LOG = new Program(logLua);
const PROBE: Operation = { key: "probe:", params: new Params({ action: "probe" }) };

/** What was learnt when the namespace was opened, as plain data. */
export interface StoreSettings {
  namespace: string;
  layout: Layout;
  minReplicas: number;
  firstReplicas: number;
  writesToDisk: boolean;
  /** See `Partition`. */
  clockAhead: number;
}

interface StoreOwner {
  /** Gives the connection that WAIT may stall. */
  openWriter(): Promise<Connection>;
  /** A batch of `operations` operations ran. */
  onBatch(partition: Partition, operations: number, sweepDue: boolean): void;
  onWarning(warning: unknown): void;
  /** Brings a partition up to the current format. A second link leaves that to the guard's own. */
  migrate?(partition: Partition): Promise<void>;
}

/** An opened namespace: its partitions, and the batchers that carry operations to them. */
export class Store {
  readonly partitions: readonly Partition[];
  private readonly slotPartitions = new Map<number, Partition>();
  private readonly tags: SlotTags;
  private readonly replication: Replication;

  constructor(
    readonly connection: Connection,
    readonly settings: StoreSettings,
    private readonly owner: StoreOwner,
  ) {
    const { namespace, layout, clockAhead } = settings;
    this.partitions = layout.partitions.map((tag) => new Partition(partitionPrefix(tag), true, clockAhead));
    this.tags = new SlotTags(namespace);
    this.replication = new Replication(connection, {
      ...settings,
      wakeChannel: wakeChannel(namespace),
      openWriter: owner.openWriter,
      warn: owner.onWarning,
    });
  }

  /** Every partition that this client has a reason to look after. */
  get known(): Partition[] {
    return [...this.partitions, ...this.slotPartitions.values()];
  }

  get batchers(): Batcher[] {
    return this.known.flatMap((partition) => [...partition.batchers.values()]);
  }

  partitionOf(key: string): Partition {
    return this.partitions[partitionIndex(key, this.partitions.length)] as Partition;
  }

  /** The partition whose scripts may touch this key of the user's. */
  partitionNear(userKey: string): Partition {
    if (!this.connection.isSharded) return this.partitions[0] as Partition;
    const slot = slotOf(userKey);
    let partition = this.slotPartitions.get(slot);
    if (partition === undefined) {
      partition = new Partition(slotPartitionPrefix(this.tags.in(slot)), false, this.settings.clockAhead);
      this.slotPartitions.set(slot, partition);
    }
    return partition;
  }

  /** The partition that has this prefix in any store of the namespace. */
  named(prefix: string): Partition {
    return this.partitions.find((partition) => partition.prefix === prefix) ?? this.partitionNear(prefix);
  }

  submit(program: Program, operation: Operation, partition?: Partition): Promise<Result> {
    return new Promise((resolve, reject) => this.send(program, operation, { resolve, reject }, partition));
  }

  send(
    program: Program,
    operation: Operation,
    receiver: Receiver,
    partition: Partition = this.partitionOf(operation.key),
  ): void {
    const batcher = partition.batchers.get(program) ?? this.openBatcher(program, partition);
    if (operation.params.startsWork && (partition.gate.isShut || this.replication.isShort(partition))) {
      this.sendIfReplicated(batcher, operation, receiver, partition);
    } else batcher.submit(operation, receiver);
  }

  /** Logs an event whose change no script of ours made. A failure to log is a warning. */
  async logEvent(key: string, fields: ParamsFields, outcome: string, fence = 0, count = 0): Promise<void> {
    const operation = {
      key,
      params: new Params({ ...fields, operation: "log" }),
      payload: JSON.stringify([outcome, fence, count]),
    };
    await this.submit(LOG, operation).catch(this.owner.onWarning);
  }

  /**
   * Resolves once the replicas have all that `primary` has been sent. They get its writes in order, so one more will
   * do.
   */
  async confirmEarlierWrites(partition: Partition, primary: string): Promise<void> {
    const { resent } = await this.submit(CONFIRMED_LOG, { ...PROBE, token: newToken() }, partition);
    // A Cluster's node that redirects at once has handed its data over.
    if (partition.primary?.name === primary || (this.connection.isCluster && !resent)) return;
    throw new OnceguardError("NOT_REPLICATED", "The primary has changed.");
  }

  private openBatcher(program: Program, partition: Partition): Batcher {
    const keys = program.lua.keys.map((name) => partition.key(name));
    // While its slot is moving, a script that empties a key is stopped halfway at its next use of that key. Naming a key
    // that never exists has Redis turn the whole call away until the move is over.
    if (this.connection.isCluster && program.mayEmptyKeys) keys.push(partition.key("absent"));
    const batcher = new Batcher({
      patience: this.connection.timeout,
      program,
      writesToDisk: this.settings.writesToDisk,
      send: (batch) => this.sendBatch(program, partition, keys, batch),
    });
    partition.batchers.set(program, batcher);
    return batcher;
  }

  private async sendBatch(
    program: Program,
    partition: Partition,
    keys: string[],
    batch: readonly Pending[],
    mayMigrate = true,
  ): Promise<Answer> {
    const knownBefore = partition.lossDetector.known;
    const sentAt = performance.now();
    let answer: Answer;
    try {
      answer = await this.replication.send(program, partition, keys, batch);
    } catch (error) {
      // No reply says that a sweep is due, though it may be what makes room.
      if (hasCode(error, "OUT_OF_MEMORY")) this.owner.onBatch(partition, 0, true);
      if (!(mayMigrate && error instanceof Refusal && error.code === "UNSUPPORTED_FORMAT")) throw error;
      await this.migrate(partition, error);
      return this.sendBatch(program, partition, keys, batch, false);
    }
    if (program.migrates) return answer;
    const { reply, results, primary } = answer;
    partition.clockAhead = Number(reply[2]) + 1 - sentAt;
    const seen = { createdAt: Number(reply[3]), events: results.eventsBefore, primary };
    const isLasting = answer.unconfirmed === undefined && this.replication.vouchesFor(program, partition);
    if (partition.lossDetector.reveals(knownBefore, seen, isLasting)) this.reportLoss();
    if (!partition.isAudited) this.passOn(batch, results);
    this.owner.onBatch(partition, batch.length, Number(reply[4]) === 1);
    return answer;
  }

  /** `refusal` is that of a script which found the partition in another format, and names it. */
  private async migrate(partition: Partition, refusal: Refusal): Promise<void> {
    const format = Number(/\d+/.exec(refusal.reply)?.[0]);
    if (!(format <= FORMAT)) throw unknownFormat(this.settings.namespace, format);
    if (this.owner.migrate === undefined) throw refusal;
    partition.migration ??= this.owner.migrate(partition).finally(() => {
      partition.migration = undefined;
    });
    await partition.migration;
  }

  /** With too few replicas, a claim would be stored and then have to be taken back. So count them first. */
  private sendIfReplicated(batcher: Batcher, operation: Operation, receiver: Receiver, partition: Partition): void {
    const requireReplicas = async (): Promise<void> => {
      await this.submit(LOG, PROBE, partition);
      if (this.replication.isShort(partition)) throw this.replication.shortfall(partition, false);
    };
    partition.gate.after(requireReplicas, () => batcher.submit(operation, receiver), receiver);
  }

  private passOn(batch: readonly Pending[], results: Results): void {
    batch.forEach(({ operation }, index) => {
      if (!results.isLogged(index)) return;
      void this.logEvent(
        operation.key,
        operation.params.fields,
        results.outcome(index),
        results.fence(index),
        results.count(index),
      );
    });
    for (const [action, key, outcome, fence, attempt] of results.extraEvents) {
      void this.logEvent(key, { action }, outcome, Number(fence), attempt);
    }
  }

  private reportLoss(): void {
    const { connection, owner } = this;
    const { namespace, layout } = this.settings;
    const message = `Redis has lost data of namespace "${namespace}", so finished work can run again. Turn on its append-only file.`;
    owner.onWarning(new OnceguardError("DATA_LOST", message));
    storeLayout(connection, namespace, layout).catch(owner.onWarning);
    connection.call("SET", [lossKey(namespace), new Date().toISOString()]).catch(owner.onWarning);
    void this.logEvent(`namespace:${namespace}`, { action: "namespace.check" }, "data-lost");
  }
}
