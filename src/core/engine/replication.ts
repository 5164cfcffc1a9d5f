// While a primary has replicas, a change counts only once they have it, so that a failover cannot undo it. WAIT is sent
// behind the batch on the socket that wrote. It stalls that socket, which is therefore one of its own.
import { performance } from "node:perf_hooks";
import { OnceguardError } from "../errors.js";
import type { Argument, Connection } from "../redis/connection.js";
import type { Answer } from "./batcher.js";
import { type BatchReply, encodeBatch, Results } from "./frame.js";
import { sendLargeValues } from "./large-values.js";
import type { Pending } from "./outbox.js";
import type { Partition } from "./partition.js";
import { Primary } from "./primary.js";
import type { Program } from "./program.js";

const MAX_WAIT = 1000;

interface ReplicationSettings {
  wakeChannel: string;
  minReplicas: number;
  /** The fewest that any primary had when the namespace was opened. It stands for a primary's until they are counted. */
  firstReplicas: number;
  /** Gives the connection that WAIT may stall. */
  openWriter(): Promise<Connection>;
  warn(warning: OnceguardError): void;
}

/** Sends batches, and says whether enough replicas have them. */
export class Replication {
  private readonly primaries = new Map<string, Primary>();
  private writer: Promise<Connection> | undefined;
  /** Why the server does not allow WAIT, once that is known. */
  private refusal: string | undefined;
  private hadReplica: boolean;

  constructor(
    private readonly connection: Connection,
    private readonly settings: ReplicationSettings,
  ) {
    this.hadReplica = settings.firstReplicas > 0;
  }

  async send(program: Program, partition: Partition, keys: string[], batch: readonly Pending[]): Promise<Answer> {
    const expected = this.primaryOf(partition);
    const wanted = program.waitsForReplicas ? this.wantedFrom(expected) : 0;
    const waits = wanted > 0 && expected.online >= wanted && this.refusal === undefined;
    const countsReplicas = expected.isDueForCount || expected.online < this.settings.minReplicas;
    const sentAt = performance.now();
    const grantsUntil = sentAt + partition.clockAhead + this.connection.timeout;
    const { wakeChannel } = this.settings;
    const mode = {
      isAudited: partition.isAudited,
      waits,
      countsReplicas,
      migrates: program.migrates,
      wakeChannel,
      grantsUntil,
    };
    const args = encodeBatch(keys, mode, batch);

    const carrier = waits ? await this.openWriter() : this.connection;
    const asked = this.locate(partition, carrier);
    sendLargeValues(carrier, partition, batch);
    let reply: BatchReply;
    let confirmed = 0;
    if (waits) [reply, confirmed] = await this.sendAndWait(carrier, program, args, wanted);
    else reply = (await program.script.run(args, this.sendPlain)) as BatchReply;
    const primary = this.locate(partition, carrier);
    // If the primary has changed meanwhile, either may have answered.
    if (countsReplicas && primary === asked) this.count(primary, reply, carrier, partition, sentAt);

    const answer: Answer = {
      reply,
      results: new Results(reply[0], reply[1]),
      primary: asked.name,
      unconfirmed: undefined,
    };
    if (!program.waitsForReplicas) return answer;
    if (confirmed >= Math.max(this.neededBy(asked), this.neededBy(primary))) primary.noteEnough();
    else if (primary !== asked || !(await this.settleFor(confirmed, wanted, primary, carrier))) {
      answer.unconfirmed = this.shortfall(partition, true);
    }
    return answer;
  }

  /** Whether the last count was below `minReplicas`. */
  isShort(partition: Partition): boolean {
    const { minReplicas } = this.settings;
    return minReplicas > 0 && this.primaryOf(partition).online < minReplicas;
  }

  /** Whether an answer to this program shows only what a failover would keep, if it is not `unconfirmed`. */
  vouchesFor(program: Program, partition: Partition): boolean {
    return program.waitsForReplicas || this.neededBy(this.primaryOf(partition)) === 0;
  }

  shortfall(partition: Partition, outcomeUnknown: boolean): OnceguardError {
    const primary = this.primaryOf(partition);
    const needed = Math.max(this.neededBy(primary), 1);
    let reason = "a replica is online but did not confirm in time";
    if (primary.online < this.settings.minReplicas) reason = `${primary.online} online`;
    else if (primary.online < needed) {
      const hasSentinels = this.connection.failover !== undefined && !this.connection.isCluster;
      reason = `${primary.online} online, and a failover may be under way${hasSentinels ? ", or most Sentinels are out of reach" : ""}`;
    }
    const message = `The change must reach ${needed} ${needed === 1 ? "replica" : "replicas"} of Redis before it counts (${this.refusal ?? reason}).`;
    return new OnceguardError("NOT_REPLICATED", message, { outcomeUnknown });
  }

  private neededBy(primary: Primary): number {
    return Math.max(this.settings.minReplicas, this.refusal === undefined ? primary.needed : 0);
  }

  /** Waiting for one that is not online would only cost time. */
  private wantedFrom(primary: Primary): number {
    return Math.max(this.settings.minReplicas, Math.min(this.neededBy(primary), primary.online));
  }

  private count(primary: Primary, reply: BatchReply, carrier: Connection, partition: Partition, sentAt: number): void {
    const known = carrier.failover?.replicasOf(partition.prefix);
    // A managed service may list replicas that are not the primary's business.
    primary.count(Number(reply[5]), Number(reply[6]) === 1 ? known : known && 0, sentAt);
    this.hadReplica ||= primary.online > 0;
  }

  /** Whether a batch counts all the same that waited for `wanted` replicas, and that too few have confirmed. */
  private async settleFor(confirmed: number, wanted: number, primary: Primary, carrier: Connection): Promise<boolean> {
    primary.noteShortfall();
    if (confirmed < this.settings.minReplicas || wanted < this.wantedFrom(primary)) return false;
    // One that is online but silent may be promoted without what it misses, so some replica has to confirm.
    if (confirmed === 0 && primary.online > 0) return false;
    if (!(await primary.accepts(confirmed, carrier.failover))) return false;
    if (confirmed === 0 && this.hadReplica) {
      this.hadReplica = false;
      this.reportWeaker("Redis has no replica online any more");
    }
    return true;
  }

  private primaryOf(partition: Partition): Primary {
    return partition.primary ?? this.locate(partition, this.connection);
  }

  /** Each connection has its own idea of who the primary is, and the one that carries a batch has the latest news. */
  private locate(partition: Partition, carrier: Connection): Primary {
    const name = carrier.failover?.primaryOf(partition.prefix) ?? "";
    if (partition.primary?.name === name) return partition.primary;
    const online = this.settings.firstReplicas;
    const assumed = partition.primary ?? { online, needed: carrier.failover ? online : Math.min(online, 1) };
    partition.primary = this.primaries.get(name) ?? new Primary(name, assumed);
    this.primaries.set(name, partition.primary);
    return partition.primary;
  }

  private readonly sendPlain = (command: string, args: Argument[]): Promise<unknown> =>
    this.connection.callBuffer(command, args);

  private openWriter(): Promise<Connection> {
    this.writer ??= this.settings.openWriter().catch((error: unknown) => {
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

  private reportWeaker(cause: string): void {
    if (this.settings.minReplicas > 0) return;
    const message = `${cause}. Work goes on, but a failover can now forget it. Set \`minReplicas\` to stop instead.`;
    this.settings.warn(new OnceguardError("NOT_REPLICATED", message));
  }
}

/** As opposed to a WAIT that was cut short by a broken link or a change of role. */
export function isWaitBlocked(error: Error): boolean {
  return /NOPERM|unknown command|not (allowed|supported)|unsupported|disabled/i.test(error.message);
}
