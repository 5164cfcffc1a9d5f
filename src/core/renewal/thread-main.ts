// The renewal thread. It runs no code of the user's, so it renews for as long as the process is alive and not suspended.
import { workerData } from "node:worker_threads";
import { timerDelay } from "../time.js";
import type { Links } from "./links.js";
import { type LinkOrder, type Order, type Renewal, type Report, sharedClock, type ThreadData } from "./messages.js";
import { type Entry, isInUse, Page } from "./table.js";
import { renewalDue } from "./timing.js";

/** A lease that has been seen in the table. Its `renewAt` is Infinity during a renewal, and after a refusal. */
interface Seen extends Entry {
  version: number;
}

const { port, looks } = workerData as ThreadData;
const pages: { page: Page; seen: (Seen | undefined)[] }[] = [];
const renewals: Renewal[] = [];
let timer: NodeJS.Timeout | undefined;
let timerAt = Number.POSITIVE_INFINITY;

// Most work ends before its first renewal, and then the Redis client is never even loaded.
let linkOrders: LinkOrder[] = [];
let links: Promise<Links> | undefined;

async function withLinks(): Promise<Links> {
  links ??= import("./links.js").then(({ Links }) => new Links(report));
  const loaded = await links;
  for (const order of linkOrders.splice(0)) loaded.obey(order);
  return loaded;
}

function report(news: Report): void {
  port.postMessage(news);
}

function lookBy(time: number): void {
  if (time >= timerAt) return;
  clearTimeout(timer);
  timerAt = time;
  timer = setTimeout(look, timerDelay(time - sharedClock()));
}

/** Renews what is due or nearly so, which keeps renewals together. */
function look(): void {
  Atomics.add(looks, 0, 1);
  timerAt = Number.POSITIVE_INFINITY;
  const now = sharedClock();
  let next = Number.POSITIVE_INFINITY;
  for (const [number, { page, seen }] of pages.entries()) {
    for (let slot = 0; slot < page.slots; slot++) {
      const version = page.version(slot);
      if (seen[slot]?.version !== version) {
        const entry = isInUse(version) ? page.read(slot, version) : undefined;
        seen[slot] = entry && { ...entry, version };
      }
      const lease = seen[slot];
      if (lease === undefined) continue;
      if (now >= lease.renewAt - lease.length / 12) void renew(lease, number, slot);
      else next = Math.min(next, lease.renewAt);
    }
  }
  lookBy(next);
}

async function renew(lease: Seen, page: number, slot: number): Promise<void> {
  lease.renewAt = Number.POSITIVE_INFINITY;
  const answer = await (await withLinks()).renew(lease);
  if (answer === "unanswered") lease.renewAt = sharedClock() + lease.length / 6;
  else {
    if (answer !== "refused") lease.renewAt = renewalDue(answer.sentAt, lease.length);
    const count = renewals.push([page, slot, lease.version, answer === "refused" ? undefined : answer.sentAt]);
    if (count === 1) process.nextTick(() => report({ of: "renewals", renewals: renewals.splice(0) }));
  }
  lookBy(lease.renewAt);
}

port.on("message", (order: Order) => {
  if (order.do === "look") lookBy(order.by);
  else if (order.do === "add page") pages.push({ page: new Page(order.slotSize, order.memory), seen: [] });
  else if (order.do === "close" && links === undefined)
    linkOrders = linkOrders.filter(({ link }) => link !== order.link);
  else {
    linkOrders.push(order);
    if (links !== undefined || order.do === "connect") void withLinks();
  }
});
