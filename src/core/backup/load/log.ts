// The audit log. Each partition's stream goes to the partition of the same number, where its events keep their ids. With
// fewer partitions than before, several streams become one, whose running totals are the sums of theirs.
//
// A sink's position becomes the last entry that it had read in any of those streams, with the sum of the events that it
// had read. If that passes over events, the reader finds the sum too low and reports a gap of just that many.
import { Entry } from "../../audit/entry.js";
import type { Progress } from "../../audit/sink/progress.js";
import { beyond, decodeCursor, encodeCursor, isAtOrAfter, type Position } from "../../audit/stream.js";
import type { Partition } from "../../engine/partition.js";
import type { EntryRow, Log, Totals } from "../items.js";
import type { Writer } from "./writer.js";

/** Events, then the totals. */
type Sums = number[];

/** A cursor of the old log, and where it has come to in the new. */
interface Translation {
  old: (Position | undefined)[];
  positions: Position[];
}

export class LogLoader {
  private readonly partitions: readonly Partition[];
  private readonly sources: Sums[];
  private readonly targets: { lastId: string; sums: Sums }[];
  private readonly sinks: { field: string; progress: Progress; cursor: Translation; doubt?: Translation }[];

  constructor(
    private readonly writer: Writer,
    private readonly log: Log,
  ) {
    this.partitions = writer.destination.store.partitions;
    this.sources = log.streams.map(() => [0, 0, 0, 0]);
    this.targets = this.partitions.map(() => ({ lastId: "0-0", sums: [0, 0, 0, 0] }));
    for (const [source, stream] of log.streams.entries())
      this.advance(source, stream.eventsBefore, stream.totalsBefore);
    this.sinks = log.sinks.map(([field, text]) => {
      const progress: Progress = JSON.parse(text);
      const doubt = progress.doubt && this.translation(progress.doubt.until);
      return { field, progress, cursor: this.translation(progress.cursor), doubt };
    });
  }

  add([source, oldId, packed, ...texts]: EntryRow): void {
    const payload = Buffer.from(packed, "base64");
    const fields = [payload, ...texts].flatMap((value) => [payload, Buffer.from(value)]);
    const entry = new Entry([Buffer.from(oldId), fields], source);
    const index = source % this.partitions.length;
    const target = this.targets[index] as { lastId: string; sums: Sums };
    const id = isAtOrAfter(target.lastId, oldId) ? beyond(target.lastId, false) : oldId;
    target.lastId = id;

    this.advance(source, entry.eventsBefore, entry.runningTotals);
    const params = this.writer.params("entry", { id, totals: target.sums, texts });
    const weight = params.text.length; // Lua reads the texts twice
    this.writer.send(this.partitions[index] as Partition, { key: "entry", params, payload, weight, order: "log" });
    this.advance(source, entry.eventsAfter, entry.runningTotals);

    for (const { cursor, doubt } of this.sinks) {
      for (const { old, positions } of doubt ? [cursor, doubt] : [cursor]) {
        if (isAtOrAfter(old[source]?.id ?? "0-0", oldId)) (positions[index] as Position).id = id;
      }
    }
  }

  finish(): void {
    const { writer, partitions } = this;
    const events = this.sumsOf((source) => this.log.streams[source]?.events as number);
    for (const [index, partition] of partitions.entries()) {
      writer.send(partition, { key: "state", params: writer.params("state", { events: events[index] }) });
    }
    for (const sink of this.sinks) {
      const payload = JSON.stringify(this.progressOf(sink));
      writer.send(partitions[0] as Partition, { key: sink.field, params: writer.params("sink"), payload });
    }
  }

  private progressOf({ progress, cursor, doubt }: LogLoader["sinks"][number]): Progress {
    const moved = { ...progress, cursor: encodeCursor(cursor.positions), doubt: undefined };
    if (doubt === undefined) return moved;
    if (this.sources.length <= this.partitions.length) {
      return { ...moved, doubt: { until: encodeCursor(doubt.positions), marks: progress.doubt?.marks ?? [] } };
    }
    // Rows that may have been written cannot be found by their new ids, so they become part of the gap.
    const past = cursor.positions.map(({ events }, index) => ({ id: doubt.positions[index]?.id as string, events }));
    return { ...moved, cursor: encodeCursor(past) };
  }

  private translation(cursor: string): Translation {
    const old = decodeCursor(cursor, this.sources.length);
    const sums = this.sumsOf((source) => old[source]?.events ?? (this.log.streams[source]?.eventsBefore as number));
    return { old, positions: sums.map((events) => ({ id: "0-0", events })) };
  }

  /** For each partition, the sum over the streams that go to it. */
  private sumsOf(figureOf: (source: number) => number): number[] {
    const sums = this.partitions.map(() => 0);
    for (const source of this.sources.keys()) (sums[source % sums.length] as number) += figureOf(source);
    return sums;
  }

  private advance(source: number, events: number, totals: Totals): void {
    const [before, after] = [this.sources[source] as Sums, [events, ...totals]];
    const target = this.targets[source % this.targets.length] as { sums: Sums };
    target.sums = target.sums.map((sum, at) => sum + (after[at] as number) - (before[at] as number));
    this.sources[source] = after;
  }
}
