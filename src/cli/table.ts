import type { Command } from "commander";
import { harmless, jsonLine, remark, wantsJson, write } from "./output.js";

/** A longer cell is printed whole, but does not widen its column for every other row. */
const MAX_COLUMN_WIDTH = 48;

export type Cell = string | number | undefined;

/** Rows in aligned columns. The parts of one table share their `widths`, which only grow. */
export function printTable(rows: Cell[][], widths: number[] = []): Promise<void> {
  const texts = rows.map((row) => row.map((cell) => harmless(String(cell ?? "-"))));
  for (const row of texts) {
    row.forEach((text, column) => {
      widths[column] = Math.max(widths[column] ?? 0, Math.min(text.length, MAX_COLUMN_WIDTH));
    });
  }
  const lineOf = (row: string[]): string => row.map((text, column) => text.padEnd(widths[column] ?? 0)).join("  ");
  return write(texts.map((row) => `${lineOf(row).trimEnd()}\n`).join(""));
}

interface Listing<T> {
  header: string[];
  cells(item: T): Cell[];
  /** What to remark if there is no item. */
  none: string;
}

/** Prints each batch as it arrives: as part of a table, or with --json an item a line. */
export async function printListing<T>(
  command: Command,
  batches: Iterable<T[]> | AsyncIterable<T[]>,
  { header, cells, none }: Listing<T>,
): Promise<void> {
  const isJson = wantsJson(command);
  const widths: number[] = [];
  for await (const items of batches) {
    if (items.length === 0) continue;
    if (isJson) await write(items.map(jsonLine).join(""));
    else await printTable([...(widths.length === 0 ? [header] : []), ...items.map(cells)], widths);
  }
  if (!isJson && widths.length === 0) remark(command, none);
}
