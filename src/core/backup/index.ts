// A namespace to a file and back. items.ts says what the file holds, and file.ts how.
import { createReadStream } from "node:fs";
import { addAbortSignal, type Readable, type Writable } from "node:stream";
import { Guard } from "../guard.js";
import { isoTime } from "../time.js";
import { readItems, writeItems } from "./file.js";
import { addTo, type Counts, type Item, type Start, type Summary } from "./items.js";
import type { ListsChoice } from "./load/queue.js";
import { readNamespace } from "./read/index.js";
import { restoreItems } from "./restore.js";
import { writeWholeFile } from "./whole-file.js";

export type { Counts as BackupCounts, ListsChoice, Summary as BackupSummary };

export interface BackupOptions {
  onProgress?(counts: Counts): void;
  /** Ends it with an error, and with nothing half done left behind. */
  signal?: AbortSignal;
}

export interface RestoreOptions extends BackupOptions {
  lists?: ListsChoice | undefined;
}

export async function backup(guard: Guard, to: string | Writable, options: BackupOptions = {}): Promise<Summary> {
  const { summary, items } = watched(readNamespace(Guard.sessionOf(guard)), options);
  const write = (output: Writable): Promise<void> => writeItems(items, output, options.signal);
  await (typeof to === "string" ? writeWholeFile(to, write) : write(to));
  return summary;
}

/** `guard` must not have been used yet, since that would create its namespace. */
export async function restore(guard: Guard, from: string | Readable, options: RestoreOptions = {}): Promise<Summary> {
  const { engine, actor } = Guard.sessionOf(guard);
  const input = typeof from === "string" ? createReadStream(from, { highWaterMark: 256 * 1024 }) : from;
  if (options.signal) addAbortSignal(options.signal, input);
  const { summary, items } = watched(readItems(input), options);
  try {
    await restoreItems(engine, (await items.next()).value as Start, items, { lists: options.lists });
  } finally {
    await items.return(undefined);
  }
  const fields = { action: "namespace.restore", ...actor, detail: { from: summary.namespace, time: summary.time } };
  await (await engine.open()).logEvent(`namespace:${engine.settings.namespace}`, fields, "restored");
  return summary;
}

/** The same items, and a summary that grows as they pass. */
function watched(source: AsyncIterable<Item>, { onProgress, signal }: BackupOptions) {
  const summary: Summary = { namespace: "", time: "", records: 0, values: 0, schedules: 0, auditEntries: 0 };
  async function* items(): AsyncGenerator<Item, undefined> {
    for await (const item of source) {
      signal?.throwIfAborted();
      if (item.type === "start") [summary.namespace, summary.time] = [item.namespace, isoTime(item.time)];
      addTo(summary, item);
      onProgress?.(summary);
      yield item;
    }
  }
  return { summary, items: items() };
}
