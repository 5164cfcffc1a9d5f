// Writes the items of a backup into a namespace, each to the partition that it belongs to there.
import { fieldPrefix } from "../../key.js";
import type { Item, Start } from "../items.js";
import { LogLoader } from "./log.js";
import { type ListsChoice, QueueLoader } from "./queue.js";
import { RecordLoader } from "./records.js";
import { type Destination, Writer } from "./writer.js";

export interface LoadOptions {
  lists?: ListsChoice | undefined;
  /** The id of a merge: see load.lua. */
  merge?: string;
}

/** `items` are those after `start`. Whether it succeeds or not, no operation of it is under way when it ends. */
export async function loadItems(
  destination: Destination,
  start: Start,
  items: AsyncIterable<Item>,
  options: LoadOptions,
): Promise<void> {
  const writer = new Writer(destination, options.merge);
  try {
    await load(writer, start, items, options);
  } finally {
    await writer.wait(0);
  }
}

async function load(writer: Writer, start: Start, items: AsyncIterable<Item>, options: LoadOptions): Promise<void> {
  const { store, joins } = writer.destination;
  const maxBytes = Math.ceil(start.auditMaxBytes / store.partitions.length);
  setState(writer, { fence: start.fence, maxAge: start.auditMaxAge || undefined, maxBytes: maxBytes || undefined });
  const records = new RecordLoader(writer);
  const onceLease = writer.params("leases", { holdAfter: options.merge === undefined ? start.time : undefined });
  let queue: QueueLoader | undefined;
  let log: LogLoader | undefined;

  for await (const item of items) {
    switch (item.type) {
      case "records":
        for (const row of item.rows) records.add(row);
        break;
      case "leases":
      case "schedules": {
        const usual = writer.params(item.type);
        for (const [key, packed] of item.fields) {
          const params = key.startsWith(fieldPrefix("once")) ? onceLease : usual;
          const payload = Buffer.from(packed, "base64");
          // Decoding a lock with many holders costs far more than reading its bytes.
          writer.send(store.partitionOf(key), { key, params, payload, weight: 16 * payload.length });
        }
        break;
      }
      case "queue":
        queue = new QueueLoader(writer, item, start);
        await queue.begin();
        break;
      case "jobs":
        for (const job of item.jobs) queue?.addJob(job);
        break;
      case "values":
        await queue?.addValues(item.values, options.lists);
        break;
      case "reread":
        await queue?.dropValues();
        break;
      case "log":
        // A stream takes entries only at its end.
        log = joins ? undefined : new LogLoader(writer, item);
        break;
      case "entries":
        for (const row of item.rows) log?.add(row);
        break;
      case "end":
        records.flush();
        log?.finish();
        // The old server may have given out fences since, and the new one's clock may be behind. Ours may know better.
        setState(writer, { fence: Math.max(item.fence, Date.now() * 1000) });
    }
    await writer.catchUp();
  }
  await writer.catchUp(0);
}

function setState(writer: Writer, fields: object): void {
  const params = writer.params("state", { ...fields });
  for (const partition of writer.destination.store.known) writer.send(partition, { key: "state", params });
}
