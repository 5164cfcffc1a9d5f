import type { Engine } from "../engine/engine.js";
import { Params, type Reply } from "../engine/operation.js";
import type { Partition } from "../engine/partition.js";
import { Program } from "../engine/program.js";
import { invalid } from "../errors.js";
import endLua from "./end.lua";
import { Entry, type StreamEntry } from "./entry.js";

const END = new Program(endLua).unconfirmed();
const END_OPERATION = { key: "audit:", params: new Params({ action: "audit.end" }) };
const LAST_IN_MILLISECOND = "18446744073709551615";

/** The last entry that was read from a partition, and how many events the partition had logged with it. */
export interface Position {
  id: string;
  events: number;
}

/** One partition's log. */
export class AuditStream {
  constructor(
    private readonly engine: Engine,
    private readonly home: Partition,
    readonly partition: number,
  ) {}

  /** Up to `count` entries from `from` towards `to`, both included. */
  async range(from: string, to: string, count: number, backwards: boolean): Promise<Entry[]> {
    // Asked to go back from before its first entry, Redis walks the whole stream to find nothing.
    if (backwards && from !== "+" && (await this.range("-", from, 1, false)).length === 0) return [];
    const reply = await this.engine.connection.callBuffer(backwards ? "XREVRANGE" : "XRANGE", [
      this.home.key("audit"),
      from,
      to,
      "COUNT",
      count,
    ]);
    return (reply as StreamEntry[]).map((entry) => new Entry(entry, this.partition));
  }

  async first(): Promise<Entry | undefined> {
    return (await this.range("-", "+", 1, false))[0];
  }

  /** The newest entry, or the newest up to this time. */
  async last(upTo: number | "+" = "+"): Promise<Entry | undefined> {
    return (await this.range(String(upTo), "-", 1, true))[0];
  }

  /** The position after the newest event, and whether trimming has left any entry. */
  async end(): Promise<Position & { isEmpty: boolean }> {
    const [events, id, left] = (await this.engine.run(END, END_OPERATION, this.home)).detail as Reply[];
    return { id: String(id), events: Number(events), isEmpty: Number(left) === 0 };
  }

  /** The position just before the oldest event that is kept, or before the first from this time on. */
  async start(since?: number): Promise<Position> {
    const before = since ? await this.last(since - 1) : undefined;
    if (before !== undefined) return { id: before.id, events: before.eventsAfter };
    // In this order, so that an event logged between the two is not passed over.
    const end = await this.end();
    const first = await this.first();
    return first === undefined ? end : { id: "0-0", events: first.eventsBefore };
  }
}

export async function streamsOf(engine: Engine): Promise<AuditStream[]> {
  return (await engine.open()).partitions.map((partition, index) => new AuditStream(engine, partition, index));
}

/** The nearest id beyond this one. Redis 6.0 has no exclusive ranges. */
export function beyond(id: string, backwards: boolean): string {
  const [time, sequence] = id.split("-").map(Number) as [number, number];
  if (!backwards) return `${time}-${sequence + 1}`;
  return sequence > 0 ? `${time}-${sequence - 1}` : `${time - 1}-${LAST_IN_MILLISECOND}`;
}

/** A cursor is one "id.events" a partition, joined by "_". A partition that nothing was read from is "0". */
export function encodeCursor(positions: readonly (Position | undefined)[]): string {
  return positions.map((position) => (position === undefined ? "0" : `${position.id}.${position.events}`)).join("_");
}

export function decodeCursor(cursor: string, partitions: number): (Position | undefined)[] {
  const parts = cursor.split("_").map((part) => /^(?:0|(\d{1,15}-\d{1,15})\.(\d{1,15}))$/.exec(part));
  if (parts.length !== partitions || parts.includes(null)) throw invalid("after is not a cursor of this audit log.");
  return parts.map((part) => (part?.[1] === undefined ? undefined : { id: part[1], events: Number(part[2]) }));
}

/** Whether a reader at `cursor` has read all that one at `other` has. */
export function hasReached(cursor: string, other: string): boolean {
  const partitions = cursor.split("_").length;
  const goals = decodeCursor(other, partitions);
  return decodeCursor(cursor, partitions).every((position, index) =>
    isAtOrAfter(position?.id ?? "0-0", goals[index]?.id ?? "0-0"),
  );
}

/** Compares the ids of two entries. */
export function isAtOrAfter(id: string, other: string): boolean {
  const [time, sequence, otherTime, otherSequence] = `${id}-${other}`.split("-");
  return (Number(time) - Number(otherTime) || Number(sequence) - Number(otherSequence)) >= 0;
}
