// The values on a user's list, and those that consumers have taken off it. Every push or pop at the left shifts all
// indexes, so each page is found by the values that ended the page before. The calls for the first and the last page
// also read what is leased, since that can go back to the left end and comes from the right. So a list that fits one page
// is read at one moment.
import type { DeliveryQueue } from "../../delivery/queue.js";
import type { Reply } from "../../engine/operation.js";
import { OnceguardError } from "../../errors.js";
import type { Item, SavedJob } from "../items.js";
import { askQueue } from "./program.js";

const MARK_VALUES = 16;
const MARK_BYTES = 64 * 1024;
const MAX_READINGS = 20;
/** For how many milliseconds the next page is looked for. */
const PATIENCE = 10_000;

type Leased = [values: [id: Buffer, value: Buffer][], unreadTokens: Buffer[]];
type Rest = [arrived: Buffer[], lastFence: Reply];

interface Page {
  from: number;
  values: Buffer[];
  leased: Leased | undefined;
  /** Set if the page ends the list. */
  rest: Rest | undefined;
}

/** Returns the last fence that the queue had given out when the list's end was read. */
export async function* readList(queue: DeliveryQueue): AsyncGenerator<Item, number> {
  for (let reading = 0; reading < MAX_READINGS; reading++) {
    if (reading > 0) yield { type: "reread" };
    let mark: Buffer[] = [];
    let page: Page | undefined = await pageAt(queue, 0, 1, true);
    while (page !== undefined) {
      const { from, values, leased, rest }: Page = page;
      if (values.length > 0) yield { type: "values", values: values.map((value) => value.toString("base64")) };
      if (leased !== undefined) yield* readLeased(queue, leased);
      if (rest !== undefined) return yield* readRest(rest);
      mark = lastOf([...mark, ...values]);
      page = await pageAfter(queue, mark, from + values.length - mark.length);
    }
  }
  const message = `The list ${queue.name} changes faster than it can be read. Try again when it is shorter or quieter.`;
  throw new OnceguardError("TIMEOUT", message);
}

async function pageAt(queue: DeliveryQueue, from: number, least: number, isFirst?: true): Promise<Page> {
  const { detail } = await askQueue(queue, "list", { from, least, isFirst });
  const [values, leased, rest] = detail as [Buffer[], Leased?, Rest?];
  return { from, values, leased, rest };
}

function lastOf(values: Buffer[]): Buffer[] {
  let [count, bytes] = [0, 0];
  while (count < Math.min(values.length, MARK_VALUES) && bytes < MARK_BYTES) bytes += values.at(-++count)?.length ?? 0;
  return values.slice(-count);
}

/** What follows `mark`, which is looked for to both sides of where it was. Undefined if it has left the list. */
async function pageAfter(queue: DeliveryQueue, mark: Buffer[], wasAt: number): Promise<Page | undefined> {
  const deadline = performance.now() + PATIENCE;
  let right: number | undefined = wasAt;
  let [left, stride, looksLeft] = [wasAt, 1, false];
  while ((right !== undefined || left > 0) && performance.now() < deadline) {
    if (looksLeft) left = Math.max(left - stride, 0);
    const page = await pageAt(queue, looksLeft ? left : (right as number), mark.length + 1);
    const { from, values, rest } = page;
    const found = values.findIndex((_, at) => mark.every((value, index) => values[at + index]?.equals(value)));
    const after = found + mark.length;
    if (found >= 0 && (after < values.length || rest))
      return { ...page, from: from + after, values: values.slice(after) };
    stride = Math.max(values.length - mark.length, 1);
    if (found >= 0) right = from + found;
    else if (!looksLeft) right = rest ? undefined : from + stride;
    looksLeft = left > 0 && found < 0 && (!looksLeft || right === undefined);
  }
  return undefined;
}

function jobOf(id: string, value: Buffer): SavedJob {
  return { about: { attempts: 0 }, values: [[id, value.toString("base64")]] };
}

function* readRest([arrived, lastFence]: Rest): Generator<Item, number> {
  // These have no id yet. No take gives out a number that begins with 0.
  const idOf = (index: number): string => `${Number(lastFence)}-0${String(index).padStart(4, "0")}`;
  const jobs = arrived.reverse().map((value, index) => jobOf(idOf(index), value));
  if (jobs.length > 0) yield { type: "jobs", jobs };
  return Number(lastFence);
}

async function* readLeased(queue: DeliveryQueue, [first, tokens]: Leased): AsyncGenerator<Item> {
  for (let values = first; ; ) {
    const jobs = values.map(([id, value]) => ({ ...jobOf(String(id), value), isLeased: true }));
    if (jobs.length > 0) yield { type: "jobs", jobs };
    if (tokens.length === 0) return;
    const asked = tokens.splice(0, 100).map(String);
    const [more, unread] = (await askQueue(queue, "takes", { tokens: asked })).detail as Leased;
    values = more;
    tokens.push(...unread);
  }
}
