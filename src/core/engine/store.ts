import { performance } from "node:perf_hooks";
import { OnceguardError } from "../errors.js";
import { newToken } from "../lease/token.js";
import type { Connection } from "../redis/connection.js";
import { besidePrefix, lossKey, partitionPrefix } from "../redis/keys.js";
import { SlotTags, slotOf } from "../redis/slots.js";
import type { Results } from "./frame.js";
import { Lane } from "./lane.js";
import { type Layout, storeLayout } from "./layout.js";
import noteLua from "./note.lua";
import type { Pending } from "./outbox.js";
import { Partition, partitionIndex } from "./partition.js";
import { Program } from "./program.js";
import { Replication } from "./replication.js";
import { type Receiver, type Result, type Step, Terms, type TermsFields } from "./step.js";

const NOTE = new Program({ lua: noteLua }).unconfirmed();
const CONFIRMED_NOTE = new Program(...NOTE.fragments);
const PROBE: Step = { key: "probe:", terms: new Terms({ action: "probe" }) };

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
  /** A batch of `steps` steps ran. */
  onBatch(partition: Partition, steps: number, sweepDue: boolean): void;
  onWarning(warning: unknown): void;
}

/** An opened namespace: its partitions, and the lanes that carry steps to them. */
export class Store {
  readonly partitions: readonly Partition[];
  private readonly besides = new Map<number, Partition>();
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
      openWriter: owner.openWriter,
      warn: owner.onWarning,
    });
  }

  /** Every partition that this client has a reason to look after. */
  get known(): Partition[] {
    return [...this.partitions, ...this.besides.values()];
  }

  get lanes(): Lane[] {
    return this.known.flatMap((partition) => [...partition.lanes.values()]);
  }

  partitionOf(key: string): Partition {
    return this.partitions[partitionIndex(key, this.partitions.length)] as Partition;
  }

  /** The partition whose scripts may touch this key of the user's. */
  beside(userKey: string): Partition {
    if (!this.connection.isSharded) return this.partitions[0] as Partition;
    const slot = slotOf(userKey);
    let partition = this.besides.get(slot);
    if (partition === undefined) {
      partition = new Partition(besidePrefix(this.tags.in(slot)), false, this.settings.clockAhead);
      this.besides.set(slot, partition);
    }
    return partition;
  }

  /** The partition that has this prefix in any store of the namespace. */
  named(prefix: string): Partition {
    return this.partitions.find((partition) => partition.prefix === prefix) ?? this.beside(prefix);
  }

  submit(program: Program, step: Step, partition?: Partition): Promise<Result> {
    return new Promise((resolve, reject) => this.send(program, step, { resolve, reject }, partition));
  }

  send(program: Program, step: Step, receiver: Receiver, partition: Partition = this.partitionOf(step.key)): void {
    const lane = partition.lanes.get(program) ?? this.openLane(program, partition);
    if (step.terms.startsWork && (partition.gate.isShut || this.replication.isShort(partition))) {
      this.sendIfReplicated(lane, step, receiver, partition);
    } else lane.submit(step, receiver);
  }

  /** Logs an event whose change no script of ours made. A failure to log is a warning. */
  async note(key: string, fields: TermsFields, outcome: string, fence = 0, tally = 0): Promise<void> {
    const step = {
      key,
      terms: new Terms({ ...fields, step: "note" }),
      payload: JSON.stringify([outcome, fence, tally]),
    };
    await this.submit(NOTE, step).catch(this.owner.onWarning);
  }

  /** Resolves once the replicas have all that `primary` has been sent. They get its writes in order, so one more will do. */
  async confirmEarlierWrites(partition: Partition, primary: string): Promise<void> {
    const { resent } = await this.submit(CONFIRMED_NOTE, { ...PROBE, token: newToken() }, partition);
    // A Cluster's node that redirects at once has handed its data over.
    if (partition.primary?.name === primary || (this.connection.isCluster && !resent)) return;
    throw new OnceguardError("NOT_REPLICATED", "The primary has changed.");
  }

  private openLane(program: Program, partition: Partition): Lane {
    const keys = program.keys.map((name) => partition.key(name));
    // While its slot is moving, a script that empties a key is stopped halfway at its next use of that key. Naming a key
    // that never exists has Redis turn the whole call away until the move is over.
    if (this.connection.isCluster && program.mayEmptyKeys) keys.push(partition.key("absent"));
    const lane = new Lane({
      patience: this.connection.timeout,
      isDeep: program.isDeep,
      writesToDisk: this.settings.writesToDisk,
      send: async (batch) => {
        const knownBefore = partition.watermark.known;
        const sentAt = performance.now();
        const answer = await this.replication.send(program, partition, keys, batch);
        const [born, isSweepDue] = [Number(answer.reply[3]), Number(answer.reply[4]) === 1];
        partition.clockAhead = Number(answer.reply[2]) + 1 - sentAt;
        const events = answer.results.eventsBefore;
        const isLasting = answer.unconfirmed === undefined && this.replication.vouchesFor(program, partition);
        if (partition.watermark.reveals(knownBefore, { born, events }, isLasting)) this.reportLoss();
        if (!partition.isAudited) this.passOn(batch, answer.results);
        this.owner.onBatch(partition, batch.length, isSweepDue);
        return answer;
      },
    });
    partition.lanes.set(program, lane);
    return lane;
  }

  /** With too few replicas, a claim would be stored and then have to be taken back. So count them first. */
  private sendIfReplicated(lane: Lane, step: Step, receiver: Receiver, partition: Partition): void {
    const requireReplicas = async (): Promise<void> => {
      await this.submit(NOTE, PROBE, partition);
      if (this.replication.isShort(partition)) throw this.replication.shortfall(partition, false);
    };
    partition.gate.after(requireReplicas, () => lane.submit(step, receiver), receiver);
  }

  private passOn(batch: readonly Pending[], results: Results): void {
    batch.forEach(({ step }, index) => {
      if (!results.isLogged(index)) return;
      void this.note(step.key, step.terms.fields, results.outcome(index), results.fence(index), results.tally(index));
    });
    for (const [action, key, outcome, fence, attempt] of results.extraEvents) {
      void this.note(key, { action }, outcome, Number(fence), attempt);
    }
  }

  private reportLoss(): void {
    const { connection, owner } = this;
    const { namespace, layout } = this.settings;
    const message = `Redis has lost data of namespace "${namespace}", so finished work can run again. Turn on its append-only file.`;
    owner.onWarning(new OnceguardError("DATA_LOST", message));
    storeLayout(connection, namespace, layout).catch(owner.onWarning);
    connection.call("SET", [lossKey(namespace), new Date().toISOString()]).catch(owner.onWarning);
    void this.note(`namespace:${namespace}`, { action: "namespace.check" }, "data-lost");
  }
}
