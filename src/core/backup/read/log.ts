// The audit log up to where it ends now, with the positions of its sinks.
import { Entry, type StreamEntry } from "../../audit/entry.js";
import { beyond, streamsOf } from "../../audit/stream.js";
import type { Engine } from "../../engine/engine.js";
import type { Partition } from "../../engine/partition.js";
import { fieldsOf } from "../../redis/commands.js";
import type { EntryRow, Item, Totals } from "../items.js";

/** An entry can hold a quarter of a megabyte. */
const ENTRIES_PER_READ = 16;
const BYTES_PER_ITEM = 128 * 1024;

export async function* readLog(engine: Engine): AsyncGenerator<Item> {
  const { partitions } = engine.opened;
  // First, so that no sink is ahead of the log.
  const saved = (await engine.read("HGETALL", [(partitions[0] as Partition).key("sinks")])) as Buffer[];
  const sinks = Object.entries(fieldsOf(saved.map(String)));

  const sources = await Promise.all(
    (await streamsOf(engine)).map(async (stream, index) => {
      const end = await stream.end();
      const entries = entriesOf(engine, partitions[index] as Partition, end.id);
      return { index, events: end.events, entries, head: (await entries.next()).value };
    }),
  );
  const streams = sources.map(({ index, events, head }) => {
    const first = head && new Entry(head, index);
    const totalsBefore: Totals = first?.eventsBefore ? first.runningTotals : [0, 0, 0];
    return { eventsBefore: first?.eventsBefore ?? events, events, totalsBefore };
  });
  yield { type: "log", streams, sinks };

  let [rows, bytes]: [EntryRow[], number] = [[], 0];
  const timeOf = ({ head }: (typeof sources)[number]): number => head?.time ?? Number.POSITIVE_INFINITY;
  for (;;) {
    const source = sources.reduce((earliest, each) => (timeOf(each) < timeOf(earliest) ? each : earliest));
    if (source.head === undefined) break;
    const [id, [, results, , keys, , params, , outcomes]] = source.head;
    const texts = [String(keys), String(params), String(outcomes)] as const;
    rows.push([source.index, String(id), (results as Buffer).toString("base64"), ...texts]);
    bytes += texts.reduce((sum, text) => sum + text.length, 100);
    if (bytes >= BYTES_PER_ITEM) {
      yield { type: "entries", rows };
      [rows, bytes] = [[], 0];
    }
    source.head = (await source.entries.next()).value;
  }
  if (rows.length > 0) yield { type: "entries", rows };
}

async function* entriesOf(
  engine: Engine,
  partition: Partition,
  lastId: string,
): AsyncGenerator<StreamEntry & { time: number }, undefined> {
  for (let from = "-"; ; ) {
    const range = [partition.key("audit"), from, lastId, "COUNT", ENTRIES_PER_READ];
    const page = (await engine.read("XRANGE", range)) as StreamEntry[];
    for (const entry of page) yield Object.assign(entry, { time: Number.parseInt(String(entry[0]), 10) });
    if (page.length < ENTRIES_PER_READ) return;
    from = beyond(String(page.at(-1)?.[0]), false);
  }
}
