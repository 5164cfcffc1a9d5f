// A queue's jobs. They move while they are read, but a scan of the jobs hash meets every field that stays: that of a
// job for all its life, and that of a key's line while it has any job. The first scan follows the lines, which gives the
// order. It can miss a job that enters or leaves a line meanwhile, so a second takes all that have moved since it began.
import type { DeliveryQueue } from "../../delivery/queue.js";
import type { Reply } from "../../engine/operation.js";
import type { Item, Queue, SavedJob } from "../items.js";
import { inGroups } from "./groups.js";
import { readList } from "./list.js";
import { askQueue } from "./program.js";

const BYTES_PER_READ = 1024 * 1024;
const VALUE_OVERHEAD = 1024;

type ShownJob = [json: Buffer, isLeased: Reply, deadAt: Buffer | null];
type Page = [jobs: ShownJob[], lines: Buffer[][], cursor?: Buffer];

export async function* readQueue(queue: DeliveryQueue): AsyncGenerator<Item> {
  const { detail, now: since } = await askQueue(queue, "queue");
  yield { type: "queue", id: queue.id, timing: (detail as Reply[]).map(Number) as Queue["timing"] };
  yield* scanJobs(queue, { since });
  const lastFence = queue.kind === "list" ? yield* readList(queue) : undefined;
  yield* scanJobs(queue, { since, onlyMoved: true }, lastFence);
}

/** An id begins with a fence. A list's job with one above `lastFence` is a value that was read while on the list. */
async function* scanJobs(
  queue: DeliveryQueue,
  fields: { since: number; onlyMoved?: true },
  lastFence = Number.POSITIVE_INFINITY,
): AsyncGenerator<Item> {
  const lines: Buffer[][] = [];
  let cursor: string | undefined;
  while (cursor !== "0" || lines.length > 0) {
    const line = lines.pop()?.map(String);
    const { detail } = await askQueue(queue, line ? "line" : "jobs", { ...fields, line, cursor: cursor ?? "0" });
    const [jobs, unfinished, next] = detail as Page;
    cursor = next?.toString() ?? cursor;
    lines.push(...unfinished);
    const wanted = jobs.map(jobOf).filter(({ ids }) => Number.parseInt(ids[0] as string, 10) <= lastFence);
    for (const group of inGroups(wanted, ({ cost }) => cost, BYTES_PER_READ)) yield await withValues(queue, group);
  }
}

interface Found {
  job: Omit<SavedJob, "values">;
  ids: string[];
  cost: number;
}

function jobOf([json, isLeased, deadAt]: ShownJob): Found {
  const { parts, count, bytes, next: _, ...about } = JSON.parse(String(json));
  const job = { about, deadAt: deadAt?.toString(), isLeased: Number(isLeased) === 1 || undefined };
  return { job, ids: parts.split(" "), cost: bytes + VALUE_OVERHEAD * count };
}

/** A value that is gone by now was delivered or discarded. */
async function withValues(queue: DeliveryQueue, group: Found[]): Promise<Item> {
  const stored = await queue.readValues(group.flatMap(({ ids }) => ids));
  let at = 0;
  const jobs = group.map(({ job, ids }) => ({
    ...job,
    values: ids.flatMap((id): SavedJob["values"] => {
      const value = stored[at++];
      return value ? [[id, value.toString("base64")]] : [];
    }),
  }));
  return { type: "jobs", jobs };
}
