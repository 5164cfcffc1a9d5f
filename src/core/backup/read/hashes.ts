// A partition's records, leases and schedules. Plain commands read them, which costs Redis far less than Lua would.
import type { Engine } from "../../engine/engine.js";
import type { Partition } from "../../engine/partition.js";
import { fieldPrefix } from "../../key.js";
import { DONE, DONE_LARGE, decodeRecord, readReference, valueIn } from "../../record/format.js";
import type { Item, RecordRow } from "../items.js";
import { inGroups } from "./groups.js";

const ONCE = fieldPrefix("once");
/** See `idField` in record/names.lua. All other records are receipts, which only a repeated operation needs. */
const SEEN_ID = /^(\d+):(.*)/s;
const MAX_KNOWN_NAMES = 10_000;
const LARGE_BYTES_PER_ITEM = 1024 * 1024;

/** Pages of fields and values in turn. Redis reads the next while the caller works on one. */
async function* scanHash(engine: Engine, key: string, count: number): AsyncGenerator<Buffer[]> {
  const pageAt = (cursor: string) => engine.read("HSCAN", [key, cursor, "COUNT", count]) as Promise<[Buffer, Buffer[]]>;
  for (let next: ReturnType<typeof pageAt> | undefined = pageAt("0"); next !== undefined; ) {
    const [cursor, page]: [Buffer, Buffer[]] = await next;
    next = String(cursor) === "0" ? undefined : pageAt(String(cursor));
    next?.catch(() => {}); // the caller may leave before it is awaited
    yield page;
  }
}

export async function* readPacked(
  engine: Engine,
  partition: Partition,
  type: "leases" | "schedules",
  kinds: string[],
): AsyncGenerator<Item> {
  const prefixes = kinds.map(fieldPrefix);
  for await (const page of scanHash(engine, partition.key(type), 100)) {
    const fields: [string, string][] = [];
    for (let at = 0; at < page.length; at += 2) {
      const [field, packed] = [String(page[at]), page[at + 1] as Buffer];
      if (prefixes.some((prefix) => field.startsWith(prefix))) fields.push([field, packed.toString("base64")]);
    }
    if (fields.length > 0) yield { type, fields };
  }
}

export async function* readRecords(engine: Engine, partition: Partition, now: number): AsyncGenerator<Item> {
  const names = new Map<string, string>();
  async function fetchName(number: string): Promise<string> {
    const stored = (await engine.read("HGET", [partition.key("names"), number])) as Buffer | null;
    if (names.size >= MAX_KNOWN_NAMES) names.clear();
    // A name outlives its records, so it is gone only if this one has just expired.
    const name = stored === null ? "" : valueIn(stored);
    names.set(number, name);
    return name;
  }

  for await (const page of scanHash(engine, partition.key("records"), 400)) {
    const [rows, large]: [RecordRow[], RecordRow[]] = [[], []];
    for (let at = 0; at < page.length; at += 2) {
      const field = String(page[at]);
      const seen = field.startsWith(ONCE) ? undefined : SEEN_ID.exec(field);
      if (seen === null) continue;
      const record = decodeRecord(page[at + 1] as Buffer);
      const { kind, expiresAt, fence, attempt, owner, endedAt, fingerprint, linkNumber, value } = record;
      if (expiresAt <= now) continue;
      const number = seen?.[1] ?? linkNumber;
      const name = number === undefined ? "" : (names.get(number) ?? (await fetchName(number)));
      const link = seen ? "" : name + record.link;
      const row: RecordRow = [
        seen?.[2] ?? field,
        kind,
        expiresAt,
        fence,
        attempt,
        owner,
        endedAt,
        fingerprint,
        link,
        value,
      ];
      if (seen && name === "") continue;
      if (seen) row.push(name);
      (kind === DONE_LARGE ? large : rows).push(row);
    }
    if (rows.length > 0) yield { type: "records", rows };
    yield* withLargeValues(engine, partition, large);
  }
}

/** Puts the values in place of the references that these rows have. */
async function* withLargeValues(engine: Engine, partition: Partition, all: RecordRow[]): AsyncGenerator<Item> {
  for (const rows of inGroups(all, (row) => readReference(row[9])[0], LARGE_BYTES_PER_ITEM)) {
    const names = rows.map((row) => readReference(row[9])[1]);
    const values = (await engine.read("HMGET", [partition.key("largeValues"), ...names])) as (Buffer | null)[];
    const textOf = (index: number): string => values[index]?.toString() ?? "!it was gone when the backup read it";
    // Copies, since `all` would keep every value of the page in memory.
    yield { type: "records", rows: rows.map((row, index) => row.with(1, DONE).with(9, textOf(index)) as RecordRow) };
  }
}
