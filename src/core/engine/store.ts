import { OnceguardError } from "../errors.js";
import type { Connection } from "../redis/connection.js";
import { besidePrefix, lossKey, partitionPrefix } from "../redis/keys.js";
import { SlotTags, slotOf } from "../redis/slots.js";
import type { Results } from "./frame.js";
import { Lane, type Pending } from "./lane.js";
import { type Layout, storeLayout } from "./layout.js";
import noteLua from "./note.lua";
import { Partition, partitionIndex } from "./partition.js";
import { Program } from "./program.js";
import type { Replication } from "./replication.js";
import type { ServerFacts } from "./server.js";
import { type Result, type Step, Terms, type TermsFields } from "./step.js";

const NOTE = new Program({ lua: noteLua }).unconfirmed();
const PROBE: Step = { key: "probe:", terms: new Terms({ action: "probe" }) };

interface StoreEvents {
  /** A batch of `steps` steps ran. */
  onBatch(partition: Partition, steps: number, sweepDue: boolean): void;
  onWarning(warning: unknown): void;
}

/** An opened namespace: its partitions, and the lanes that carry steps to them. */
export class Store {
  readonly partitions: readonly Partition[];
  private readonly besides = new Map<number, Partition>();
  private readonly tags: SlotTags;

  constructor(
    private readonly connection: Connection,
    private readonly namespace: string,
    private readonly layout: Layout,
    private readonly replication: Replication,
    private readonly server: ServerFacts,
    private readonly events: StoreEvents,
  ) {
    this.partitions = layout.partitions.map((tag) => new Partition(partitionPrefix(tag), true));
    this.tags = new SlotTags(namespace);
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
      partition = new Partition(besidePrefix(this.tags.in(slot)), false);
      this.besides.set(slot, partition);
    }
    return partition;
  }

  submit(program: Program, step: Step, partition: Partition = this.partitionOf(step.key)): Promise<Result> {
    if (step.terms.startsWork && this.replication.isShort(partition)) {
      return this.submitIfReplicated(program, step, partition);
    }
    return (partition.lanes.get(program) ?? this.openLane(program, partition)).submit(step);
  }

  /** Logs an event whose change no script of ours made. A failure to log is a warning. */
  async note(key: string, fields: TermsFields, outcome: string, fence = 0, tally = 0): Promise<void> {
    const step = {
      key,
      terms: new Terms({ ...fields, step: "note" }),
      payload: JSON.stringify([outcome, fence, tally]),
    };
    await this.submit(NOTE, step).catch(this.events.onWarning);
  }

  private openLane(program: Program, partition: Partition): Lane {
    const keys = program.keys.map((name) => partition.key(name));
    // While its slot is moving, a script that empties a key is stopped halfway at its next use of that key. Naming a key
    // that never exists has Redis turn the whole call away until the move is over.
    if (this.connection.isCluster && program.mayEmptyKeys) keys.push(partition.key("absent"));
    const lane = new Lane({
      patience: this.connection.timeout,
      isDeep: program.isDeep,
      writesToDisk: this.server.hasAppendOnlyFile,
      send: async (batch) => {
        const knownBefore = partition.watermark.known;
        const answer = await this.replication.send(program, partition, keys, batch);
        const [, , , born, sweepDue] = answer.reply;
        const events = answer.results.eventsBefore;
        const isLasting = answer.unconfirmed === undefined && this.replication.vouchesFor(program, partition);
        if (partition.watermark.reveals(knownBefore, { born, events }, isLasting)) this.reportLoss();
        if (!partition.isAudited) this.passOn(batch, answer.results);
        this.events.onBatch(partition, batch.length, sweepDue === 1);
        return answer;
      },
    });
    partition.lanes.set(program, lane);
    return lane;
  }

  /** With too few replicas, a claim would be stored and then have to be taken back. So count them first. */
  private async submitIfReplicated(program: Program, step: Step, partition: Partition): Promise<Result> {
    this.replication.primaryOf(partition).recountAt = 0;
    await this.submit(NOTE, PROBE, partition);
    if (this.replication.isShort(partition)) throw this.replication.shortfall(partition, false);
    return this.submit(program, step, partition);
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
    const { connection, namespace, events } = this;
    const message = `Redis has lost data of namespace "${namespace}", so finished work can run again. Turn on its append-only file.`;
    events.onWarning(new OnceguardError("DATA_LOST", message));
    storeLayout(connection, namespace, this.layout).catch(events.onWarning);
    connection.call("SET", [lossKey(namespace), new Date().toISOString()]).catch(events.onWarning);
    void this.note(`namespace:${namespace}`, { action: "namespace.check" }, "data-lost");
  }
}
