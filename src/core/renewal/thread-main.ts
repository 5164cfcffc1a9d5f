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

const CONNECT_AFTER = 1000;

const { port, looks } = workerData as ThreadData;
const pages: { page: Page; seen: (Seen | undefined)[] }[] = [];
const renewals: Renewal[] = [];
let timer: NodeJS.Timeout | undefined;
let timerAt = Number.POSITIVE_INFINITY;

// A program that is done within moments never needs a renewal, and then the Redis client is not even loaded.
let linkOrders: LinkOrder[] = [];
let links: Promise<Links> | undefined;
const connectTimers = new Map<number, NodeJS.Timeout>();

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
  const due: [lease: Seen, page: number, slot: number][] = [];
  let next = Number.POSITIVE_INFINITY;
  for (const [number, { page, seen }] of pages.entries()) {
    for (let slot = 0; slot < page.slots; slot++) {
      const version = page.version(slot);
      if (seen[slot]?.version !== version) {
        const entry = isInUse(version) ? page.read(slot, version) : undefined;
        seen[slot] = entry && Object.assign(entry, { version });
      }
      const lease = seen[slot];
      if (lease === undefined) continue;
      if (now >= lease.renewAt - lease.length / 12) {
        lease.renewAt = Number.POSITIVE_INFINITY;
        due.push([lease, number, slot]);
      }
      next = Math.min(next, lease.renewAt);
    }
  }
  if (due.length > 0) {
    void withLinks().then((loaded) => {
      for (const each of due) renew(loaded, ...each);
    });
  }
  lookBy(next);
}

function renew(loaded: Links, lease: Seen, page: number, slot: number): void {
  loaded.renew(lease, (answer) => {
    // What is renewed ahead of its answer may have yet to be granted.
    if (answer === "unanswered" || (answer === "refused" && lease.extra !== "")) {
      lease.renewAt = sharedClock() + lease.length / 6;
    } else {
      if (answer !== "refused") lease.renewAt = renewalDue(answer, lease.length);
      const count = renewals.push([page, slot, lease.version, answer === "refused" ? undefined : answer]);
      if (count === 1) process.nextTick(() => report({ of: "renewals", renewals: renewals.splice(0) }));
    }
    lookBy(lease.renewAt);
  });
}

function obey(order: LinkOrder): void {
  if (order.do === "add link") {
    // By the time a renewal is due, Redis may refuse connections, or the work may keep names from being looked up.
    const connect = (): void => obey({ do: "connect", link: order.link });
    connectTimers.set(order.link, setTimeout(connect, CONNECT_AFTER));
  } else if (order.do === "close") {
    clearTimeout(connectTimers.get(order.link));
    connectTimers.delete(order.link);
  }
  linkOrders.push(order);
  if (links !== undefined || order.do === "connect") void withLinks();
  else if (order.do === "close") linkOrders = linkOrders.filter(({ link }) => link !== order.link);
}

port.on("message", (order: Order) => {
  if (order.do === "look") lookBy(order.by);
  else if (order.do === "add page") pages.push({ page: new Page(order.slotSize, order.memory), seen: [] });
  else obey(order);
});
