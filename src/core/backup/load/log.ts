// The audit log. With the same number of partitions each stream is copied, and its events keep their ids. With more,
// each stream is dealt out to several, since a partition may keep only its share of the log. With fewer, several
// streams become one. An entry adds to the running totals of its new stream what it added to those of its old one.
//
// A sink's position in a new stream is the last entry there that it had read, with the number of events that it had
// read. If that passes over events, the reader finds the number too low and reports a gap of just that many.
import { Entry } from "../../audit/entry.js";
import type { Progress } from "../../audit/sink/progress.js";
import { beyond, decodeCursor, encodeCursor, isAtOrAfter, type Position } from "../../audit/stream.js";
import type { Partition } from "../../engine/partition.js";
import type { EntryRow, Log } from "../items.js";
import type { Writer } from "./writer.js";

/** How far a stream has been read or written. */
interface Stream {
  index: number;
  events: number;
  totals: number[];
}

interface Source extends Stream {
  /** The streams that it goes to. The first has its turn. */
  targets: Target[];
  time: number;
}

interface Target extends Stream {
  partition: Partition;
  lastId: string;
}

/** A cursor of the old log, and where it has come to in the new. */
interface Translation {
  old: Position[];
  positions: Position[];
}

export class LogLoader {
  private readonly sources: Source[];
  private readonly targets: Target[];
  private readonly sinks: { field: string; progress: Progress; cursor: Translation; doubt?: Translation }[];
  private readonly translations: Translation[] = [];

  constructor(
    private readonly writer: Writer,
    private readonly log: Log,
  ) {
    const { partitions } = writer.destination.store;
    const fewest = Math.min(partitions.length, log.streams.length);
    this.targets = partitions.map((partition, index) => ({
      index,
      events: 0,
      totals: [0, 0, 0],
      partition,
      lastId: "0-0",
    }));
    this.sources = log.streams.map(({ totalsBefore }, index) => {
      const targets = this.targets.filter((target) => target.index % fewest === index % fewest);
      return { index, events: 0, totals: totalsBefore, targets, time: 0 };
    });
    this.sinks = log.sinks.map(([field, text]) => {
      const progress: Progress = JSON.parse(text);
      const doubt = progress.doubt && this.translate(progress.doubt.until);
      return { field, progress, cursor: this.translate(progress.cursor), doubt };
    });
  }

  add([index, oldId, packed, ...texts]: EntryRow): void {
    const payload = Buffer.from(packed, "base64");
    const fields = [payload, ...texts].flatMap((value) => [payload, Buffer.from(value)]);
    const entry = new Entry([Buffer.from(oldId), fields], index);
    const source = this.sources[index] as Source;
    // Readers merge streams by the millisecond, so only within one stream do the entries of one keep their order.
    if (entry.time !== source.time) source.targets.push(source.targets.shift() as Target);
    const target = source.targets[0] as Target;
    const id = isAtOrAfter(target.lastId, oldId) ? beyond(target.lastId, false) : oldId;
    const totals = entry.runningTotals;
    target.totals = totals.map((total, at) => (target.totals[at] as number) + total - (source.totals[at] as number));
    [source.totals, source.time, target.lastId] = [totals, entry.time, id];

    this.countUpTo(source, entry.eventsBefore);
    const params = this.writer.params("entry", { id, totals: [target.events, ...target.totals], texts });
    const weight = params.text.length; // Lua reads the texts twice
    this.writer.send(target.partition, { key: "entry", params, payload, weight, order: "log" });
    this.countUpTo(source, entry.eventsAfter);
    for (const { old, positions } of this.translations) {
      if (isAtOrAfter((old[index] as Position).id, oldId)) (positions[target.index] as Position).id = id;
    }
  }

  finish(): void {
    const { writer, targets } = this;
    for (const source of this.sources) this.countUpTo(source, this.log.streams[source.index]?.events as number);
    for (const { partition, events } of targets) {
      writer.send(partition, { key: "state", params: writer.params("state", { events }) });
    }
    for (const sink of this.sinks) {
      const payload = JSON.stringify(this.progressOf(sink));
      writer.send((targets[0] as Target).partition, { key: sink.field, params: writer.params("sink"), payload });
    }
  }

  /** Counts the source's events up to this number, trimmed ones too, to the stream whose turn it is. */
  private countUpTo(source: Source, events: number): void {
    const [target, added] = [source.targets[0] as Target, Math.max(events - source.events, 0)];
    for (const { old, positions } of this.translations) {
      const read = (old[source.index] as Position).events - source.events;
      (positions[target.index] as Position).events += Math.min(Math.max(read, 0), added);
    }
    source.events += added;
    target.events += added;
  }

  private progressOf({ progress, cursor, doubt }: LogLoader["sinks"][number]): Progress {
    const moved = { ...progress, cursor: encodeCursor(cursor.positions), doubt: undefined };
    if (doubt === undefined) return moved;
    if (this.sources.length === this.targets.length) {
      return { ...moved, doubt: { until: encodeCursor(doubt.positions), marks: progress.doubt?.marks ?? [] } };
    }
    // Rows that may have been written cannot be found by their new ids, so they become part of the gap.
    const past = cursor.positions.map(({ events }, index) => ({ id: doubt.positions[index]?.id as string, events }));
    return { ...moved, cursor: encodeCursor(past) };
  }

  private translate(cursor: string): Translation {
    const old = decodeCursor(cursor, this.sources.length).map(
      (position, index) => position ?? { id: "0-0", events: this.log.streams[index]?.eventsBefore as number },
    );
    const translation = { old, positions: this.targets.map(() => ({ id: "0-0", events: 0 })) };
    this.translations.push(translation);
    return translation;
  }
}
