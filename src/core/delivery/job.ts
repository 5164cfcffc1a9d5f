// Jobs as a script returns them, end to end in one array. `describe` in describe.lua writes this:
//
//   | id | fence | attempt | key | label | firstAt | isSuspect | error | failedAt | count | value… |
//
// A large job has the count 0, and in place of its values their fields in the jobs hash, with spaces between.
import type { Reply } from "../engine/operation.js";
import { invalid } from "../errors.js";
import type { DeliveryQueue } from "./queue.js";

interface About {
  /** Jobs with the same key are delivered in order. */
  key?: string | undefined;
  /** Its key in the audit log, where that is not the queue's name. */
  label?: string | undefined;
  firstAt?: number;
  /** It may be what crashes its process: see `fail` in retry.lua. */
  isSuspect?: boolean;
  error?: string | undefined;
  failedAt?: number;
}

export interface Job {
  id: string;
  fence: number;
  attempt: number;
  about: About;
  values: Buffer[];
}

/** How a feature turns a job into what its handler gets. */
export type JobReader<Content> = (job: Job) => Content;

const HEAD_LENGTH = 10;
const NOTHING: About = {};

/** Leaves out a large job that another caller has ended since the script ran. */
export async function readJobs(queue: DeliveryQueue, reply: Reply[]): Promise<Job[]> {
  const jobs: Job[] = [];
  const large = new Map<Job, string[]>();
  for (let at = 0; at < reply.length; ) {
    const [id, fence, attempt, key, label, firstAt, isSuspect, error, failedAt, count] = reply.slice(
      at,
      at + HEAD_LENGTH,
    );
    const about = {
      key: key?.toString(),
      label: label?.toString(),
      firstAt: Number(firstAt),
      isSuspect: Number(isSuspect) === 1,
      error: error?.toString(),
      failedAt: Number(failedAt),
    };
    const end = at + HEAD_LENGTH + (Number(count) || 1);
    const values = reply.slice(at + HEAD_LENGTH, end) as Buffer[];
    const job = { id: String(id), fence: Number(fence), attempt: Number(attempt), about, values };
    if (Number(count) === 0) large.set(job, String(values[0]).split(" "));
    jobs.push(job);
    at = end;
  }
  if (large.size === 0) return jobs;

  const stored = await queue.readValues([...large.values()].flat());
  for (const [job, fields] of large) job.values = stored.splice(0, fields.length) as Buffer[];
  return jobs.filter(({ values }) => values.every(Boolean));
}

/** The values that `takeFromList` in take.lua took off the user's list. */
export function listedJobs(values: Buffer[], fence: number): Job[] {
  const stem = `${fence}-`;
  return values.map((value, index) => ({ id: stem + (index + 1), fence, attempt: 1, about: NOTHING, values: [value] }));
}

/** The token that a caller gets: the secret of the take, and which of its jobs is meant. */
export function jobToken(takeToken: string, id: string): string {
  return `${takeToken}.${id}`;
}

export function readJobToken(token: unknown): [takeToken: string, id: string] {
  const [, takeToken, id] = (typeof token === "string" && /^([\w-]{16})\.([\d-]{1,32})$/.exec(token)) || [];
  if (takeToken === undefined || id === undefined) throw invalid("token must be the one that came with the delivery.");
  return [takeToken, id];
}
