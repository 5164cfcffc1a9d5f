import type { Params } from "../../engine/operation.js";
import type { Partition } from "../../engine/partition.js";
import { newToken } from "../../lease/token.js";
import { INLINE_BYTES } from "../../record/format.js";
import type { RecordRow } from "../items.js";
import type { Writer } from "./writer.js";

/** Storing a record takes Redis as long as reading this many bytes. A page of PAGE_COST fills a batch. */
const ROW_COST = 1000;
const PAGE_COST = 256 * 1024;
/** For the unsent pages of all partitions together. */
const MAX_KEPT = 32 * 1024 * 1024;

/** Deals records to their partitions, in pages. */
export class RecordLoader {
  private readonly pages = new Map<Partition, { rows: RecordRow[]; cost: number }>();
  private readonly params: Params;
  private readonly pageCost: number;

  constructor(private readonly writer: Writer) {
    this.params = writer.params("records");
    this.pageCost = Math.min(PAGE_COST, MAX_KEPT / writer.destination.store.partitions.length);
  }

  add(row: RecordRow): void {
    const [key, link, value] = [row[0], row[8], row[9]];
    const partition = this.writer.destination.store.partitionOf(row[10] ?? key);
    if (value.length > INLINE_BYTES / 3 && Buffer.byteLength(value) > INLINE_BYTES) {
      this.sendLarge(partition, row);
      return;
    }
    const page = this.pages.get(partition) ?? { rows: [], cost: 0 };
    if (page.rows.push(row) === 1) this.pages.set(partition, page);
    page.cost += ROW_COST + key.length + link.length + value.length;
    if (page.cost >= this.pageCost) this.sendPage(partition);
  }

  flush(): void {
    for (const partition of this.pages.keys()) this.sendPage(partition);
  }

  private sendPage(partition: Partition): void {
    const { rows, cost } = this.pages.get(partition) as { rows: RecordRow[]; cost: number };
    this.pages.delete(partition);
    this.writer.send(partition, { key: "records", params: this.params, payload: JSON.stringify(rows), weight: cost });
  }

  private sendLarge(partition: Partition, row: RecordRow): void {
    const { writer } = this;
    const [key, name, value] = ["records", newToken(), Buffer.from(row[9])];
    const otherwise = { key, params: writer.params("records", { large: name }), payload: JSON.stringify([row]) };
    writer.send(partition, {
      key,
      params: writer.params("records", { large: name, isAhead: true }),
      payload: JSON.stringify([[...row.slice(0, 9), `${value.length} ${name}`]]),
      large: { name, value, otherwise },
      weight: value.length,
    });
  }
}
