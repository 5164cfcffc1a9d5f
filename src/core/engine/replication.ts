// While a primary has a replica online, a change counts only once a replica has it, so that a failover cannot undo it.
// WAIT is sent behind the batch on the socket that wrote. It stalls that socket, which is therefore one of its own.
import { performance } from "node:perf_hooks";
import { OnceguardError } from "../errors.js";
import type { Argument, Connection } from "../redis/connection.js";
import { type BatchReply, encodeBatch, Results } from "./frame.js";
import type { Answer, Pending } from "./lane.js";
import { sendParcels } from "./parcels.js";
import type { Partition } from "./partition.js";
import type { Program } from "./program.js";

const RECOUNT_AFTER = 1000;
const MAX_WAIT = 1000;
/**
 * A primary that has lost its last replica may have been replaced by it, and Sentinels take a second or so to say that.
 * With the two WAITs before the loss is seen, this stays within the default time-out.
 */
const ALONE_GRACE = 2500;

/** What is known of a primary's replicas. Its partitions share this, so that a change is paid for only once. */
export interface Primary {
  /** How many were online at the last count. */
  replicas: number;
  /** When to count them again, on the clock of `performance.now()`. */
  recountAt: number;
  /** When it was first seen without the replicas that it had, on the same clock; 0 while it has any. */
  aloneSince: number;
}

/** Sends batches, and says whether enough replicas have them. */
export class Replication {
  private readonly primaries = new Map<string, Primary>();
  private writer: Promise<Connection> | undefined;
  /** Why the server does not allow WAIT, once that is known. */
  private refusal: string | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly minReplicas: number,
    /** The fewest that any primary had when the namespace was opened. It stands for a primary's until they are counted. */
    private readonly firstReplicas: number,
    private readonly warn: (warning: OnceguardError) => void,
  ) {}

  async send(program: Program, partition: Partition, keys: string[], batch: readonly Pending[]): Promise<Answer> {
    const expected = this.primaryOf(partition);
    const needed = program.waitsForReplicas ? this.neededBy(expected) : 0;
    const waits = needed > 0 && expected.replicas >= needed && expected.aloneSince === 0 && this.refusal === undefined;
    const countsReplicas = performance.now() >= expected.recountAt || expected.replicas < needed;
    const args = encodeBatch(keys, { isAudited: partition.isAudited, waits, countsReplicas }, batch);

    const carrier = waits ? await this.openWriter() : this.connection;
    sendParcels(carrier, partition, batch);
    let reply: BatchReply;
    let acknowledged = 0;
    if (waits) [reply, acknowledged] = await this.sendAndWait(carrier, program, args, needed);
    else reply = (await program.script.run(args, this.sendPlain)) as BatchReply;
    const primary = this.locate(partition, carrier);
    if (countsReplicas) this.recount(primary, reply[5]);

    const answer: Answer = { reply, results: new Results(reply[0], reply[1]), unconfirmed: undefined };
    if (program.waitsForReplicas && acknowledged < this.neededBy(primary)) {
      primary.recountAt = 0;
      answer.unconfirmed = this.shortfall(partition, true);
    }
    return answer;
  }

  primaryOf(partition: Partition): Primary {
    return partition.primary ?? this.locate(partition, this.connection);
  }

  /** Whether the last count was below `minReplicas`. */
  isShort(partition: Partition): boolean {
    return this.minReplicas > 0 && this.primaryOf(partition).replicas < this.minReplicas;
  }

  /** Whether an answer to this program shows only what a failover would keep, if it is not `unconfirmed`. */
  vouchesFor(program: Program, partition: Partition): boolean {
    return program.waitsForReplicas || this.neededBy(this.primaryOf(partition)) === 0;
  }

  shortfall(partition: Partition, outcomeUnknown: boolean): OnceguardError {
    const primary = this.primaryOf(partition);
    const needed = this.neededBy(primary);
    const reason =
      this.refusal ??
      (primary.replicas < needed ? `${primary.replicas} online` : "a replica is online but did not confirm in time");
    const message = `The change must reach ${needed} ${needed === 1 ? "replica" : "replicas"} of Redis before it counts (${reason}).`;
    return new OnceguardError("NOT_REPLICATED", message, { outcomeUnknown });
  }

  private neededBy({ replicas }: Primary): number {
    return Math.max(this.minReplicas, replicas > 0 && this.refusal === undefined ? 1 : 0);
  }

  /** Each connection has a slot map of its own, and the one that carried the latest batch has the latest news. */
  private locate(partition: Partition, carrier: Connection): Primary {
    const name = carrier.primaryOf(partition.key(""));
    const replicas = partition.primary?.replicas ?? this.firstReplicas;
    partition.primary = this.primaries.get(name) ?? { replicas, recountAt: 0, aloneSince: 0 };
    this.primaries.set(name, partition.primary);
    return partition.primary;
  }

  private readonly sendPlain = (command: string, args: Argument[]): Promise<unknown> =>
    this.connection.callBuffer(command, args);

  private openWriter(): Promise<Connection> {
    this.writer ??= this.connection.dedicated().catch((error: unknown) => {
      this.writer = undefined;
      throw error;
    });
    return this.writer;
  }

  private async sendAndWait(
    writer: Connection,
    program: Program,
    args: Argument[],
    replicas: number,
  ): Promise<[BatchReply, number]> {
    const waitMs = Math.min(Math.ceil(this.connection.timeout / 4), MAX_WAIT);
    const { reply, acknowledged } = await program.script.run(args, (command, commandArgs) =>
      writer.callReplicated(command, commandArgs, { replicas, waitMs, asBytes: true }),
    );
    if (typeof acknowledged === "number") return [reply as BatchReply, acknowledged];
    if (this.refusal === undefined && isWaitBlocked(acknowledged)) {
      this.refusal = "the server does not allow WAIT";
      this.reportWeaker("This Redis does not allow WAIT");
    }
    return [reply as BatchReply, 0];
  }

  /** `count` is -1 where the script may not ask INFO. */
  private recount(primary: Primary, count: number): void {
    const now = performance.now();
    primary.recountAt = now + RECOUNT_AFTER;
    if (count === 0 && primary.replicas > 0 && this.minReplicas === 0 && this.refusal === undefined) {
      primary.aloneSince ||= now;
      if (now - primary.aloneSince < ALONE_GRACE) return;
      this.reportWeaker("Redis has no replica online any more");
    }
    primary.aloneSince = 0;
    if (count >= 0) primary.replicas = count;
  }

  private reportWeaker(cause: string): void {
    if (this.minReplicas > 0) return;
    const message = `${cause}. Work goes on, but a failover can now forget it. Set \`minReplicas\` to stop instead.`;
    this.warn(new OnceguardError("NOT_REPLICATED", message));
  }
}

/** As opposed to a WAIT that was cut short by a broken link or a change of role. */
export function isWaitBlocked(error: Error): boolean {
  return /NOPERM|unknown command|not (allowed|supported)|unsupported|disabled/i.test(error.message);
}
