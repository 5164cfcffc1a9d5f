// The holders' end of the renewal thread. A process has one such thread, for all its guards. It starts with the first
// lease, keeps no program alive, and ends a while after the last guard has closed.
import { performance } from "node:perf_hooks";
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from "node:worker_threads";
import type { SecondLinkSettings } from "../engine/second-link.js";
import { messageOf, OnceguardError } from "../errors.js";
import { retryDelay } from "../time.js";
import { type Order, type Place, type Report, sharedClock, type ThreadData } from "./messages.js";
import { type Entry, Page, slotSizeFor } from "./table.js";
import source from "./thread-main.ts?script";

const IDLE_LIFE = 30_000;

/** Hears how the renewals of one lease went. Times are those of `performance.now()`. */
export interface Listener {
  onRenewed(sentAt: number): void;
  onRefused(): void;
}

export interface Slot {
  readonly page: Page;
  readonly index: number;
  /** The free slots of its size. */
  readonly free: Slot[];
  version: number;
  listener: Listener | undefined;
}

interface Link {
  /** What a new thread has to be told. */
  orders: Order[];
  warn(warning: OnceguardError): void;
  onConnected?: (() => void) | undefined;
}

let shared: RenewalThread | undefined;
let startDelay = 0;

/** For a program that runs no code of the user's, and is often done sooner than a thread has started. */
export function delayRenewalThread(ms: number): void {
  startDelay = ms;
}

export class RenewalThread {
  private readonly pages: { page: Page; slots: Slot[] }[] = [];
  private readonly freeBySize = new Map<number, Slot[]>();
  private readonly links = new Map<number, Link>();
  private readonly looks = new Int32Array(new SharedArrayBuffer(4));
  /** Undefined until it is started, and from a failure until the next start. */
  private worker: Worker | undefined;
  /** Why it last failed, and how often it has since it last reported anything. */
  private failure: { warning: OnceguardError; count: number } | undefined;
  private port: MessagePort | undefined;
  private lastId = 0;
  /** The thread has been asked to look by this time, and had then looked `askedAfter` times. */
  private askedBy = Number.POSITIVE_INFINITY;
  private askedAfter = 0;
  /** The shared clock less `performance.now()`. */
  private clockAhead = sharedClock() - performance.now();
  private timer: NodeJS.Timeout | undefined;

  static get(): RenewalThread {
    shared ??= new RenewalThread();
    return shared;
  }

  private constructor() {
    if (startDelay === 0) this.start();
    else setTimeout(() => this.start(), startDelay).unref();
  }

  addLink(settings: SecondLinkSettings, warn: Link["warn"]): number {
    const link = ++this.lastId;
    this.links.set(link, { orders: [], warn });
    this.tell(link, { do: "add link", link, settings });
    if (this.failure !== undefined) warn(this.failure.warning);
    return link;
  }

  addPlace(place: Place): number {
    const id = ++this.lastId;
    this.tell(place.link, { do: "add place", id, ...place });
    return id;
  }

  /** Resolves when the thread has tried to connect. */
  connect(link: number): Promise<void> {
    return new Promise((resolve) => {
      (this.links.get(link) as Link).onConnected = resolve;
      this.tell(link, { do: "connect", link });
      if (this.port === undefined) this.start();
      if (this.worker === undefined) resolve();
    });
  }

  closeLink(link: number): void {
    this.tell(link, { do: "close", link });
    this.links.get(link)?.onConnected?.();
    this.links.delete(link);
    if (this.links.size > 0) return;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.endIfIdle(), IDLE_LIFE).unref();
  }

  /** Has a lease renewed until it is dropped. Its `renewAt` is on the clock of `performance.now()`. */
  keep(entry: Entry, listener: Listener): Slot {
    const size = slotSizeFor(entry);
    const slot = this.freeBySize.get(size)?.pop() ?? this.addPage(size);
    entry.renewAt += this.clockAhead;
    slot.listener = listener;
    slot.version = slot.page.write(slot.index, entry);
    // Any look that is still to come will find this lease.
    const looks = Atomics.load(this.looks, 0);
    if (entry.renewAt < this.askedBy || looks !== this.askedAfter) {
      this.askedBy = entry.renewAt;
      this.askedAfter = looks;
      this.clockAhead = sharedClock() - performance.now();
      this.port?.postMessage({ do: "look", by: entry.renewAt } satisfies Order);
    }
    return slot;
  }

  drop(slot: Slot): void {
    slot.page.clear(slot.index);
    slot.listener = undefined;
    slot.free.push(slot);
  }

  /** Takes in the reports that have come while the event loop was blocked. */
  catchUp(): void {
    const { port } = this;
    if (port === undefined) return;
    for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) this.hear(next.message);
  }

  private start(): void {
    if (this.worker !== undefined) return;
    const { port1, port2 } = new MessageChannel();
    const workerData: ThreadData = { port: port2, looks: this.looks };
    // What the program preloads, such as a tracer or a loader, has no business in this thread.
    const { NODE_OPTIONS: _, ...env } = process.env;
    // Otherwise Node pipes the thread's output to the program's, which changes how that blocks and fails.
    const apart = { execArgv: [], env, stdout: true, stderr: true };
    this.port = port1.on("message", this.hear);
    this.port.unref();
    let fault: unknown = "it was ended";
    try {
      this.worker = new Worker(source, { ...apart, eval: true, workerData, transferList: [port2] });
    } catch (error) {
      this.restartAfter(error);
      return;
    }
    this.worker.on("error", (error) => {
      fault = error;
    });
    this.worker.on("exit", () => this.restartAfter(fault));
    this.worker.unref();
    for (const { page } of this.pages) this.announce(page);
    for (const { orders } of this.links.values()) for (const order of orders) this.port?.postMessage(order);
    port1.postMessage({ do: "look", by: 0 } satisfies Order);
  }

  private restartAfter(cause: unknown): void {
    const advice = (cause as { code?: unknown }).code === "ERR_ACCESS_DENIED" ? " Give Node --allow-worker." : "";
    const message = `The thread that renews leases failed (${messageOf(cause)}). Until it runs again, work that blocks the event loop can lose its lease.${advice}`;
    const count = this.failure?.count ?? 0;
    this.failure = { warning: new OnceguardError("HANDLER_FAILED", message, { cause }), count: count + 1 };
    this.worker = undefined;
    this.port?.close();
    for (const link of this.links.values()) {
      if (count === 0) link.warn(this.failure.warning);
      link.onConnected?.();
    }
    setTimeout(() => shared === this && this.start(), retryDelay(count, 500, 60_000)).unref();
  }

  private endIfIdle(): void {
    if (this.links.size > 0) return;
    shared = undefined;
    void this.worker?.terminate();
  }

  private tell(link: number, order: Order): void {
    this.links.get(link)?.orders.push(order);
    this.port?.postMessage(order);
  }

  /** Returns one of its slots. */
  private addPage(size: number): Slot {
    const page = new Page(size);
    const free = this.freeBySize.get(size) ?? [];
    const slots = Array.from({ length: page.slots }, (_, index) => ({
      page,
      index,
      free,
      version: 0,
      listener: undefined,
    }));
    this.pages.push({ page, slots });
    this.freeBySize.set(size, free);
    this.announce(page);
    free.push(...slots.slice(1));
    return slots[0] as Slot;
  }

  private announce({ slotSize, memory }: Page): void {
    this.port?.postMessage({ do: "add page", slotSize, memory } satisfies Order);
  }

  private readonly hear = (report: Report): void => {
    if (this.worker !== undefined) this.failure = undefined;
    if (report.of === "connecting") this.links.get(report.link)?.onConnected?.();
    else if (report.of === "fault") this.links.get(report.link)?.warn(new OnceguardError(report.code, report.message));
    else {
      const clockBehind = performance.now() - sharedClock();
      for (const [page, index, version, sentAt] of report.renewals) {
        const slot = this.pages[page]?.slots[index];
        if (slot?.version !== version) continue;
        if (sentAt === undefined) slot.listener?.onRefused();
        else slot.listener?.onRenewed(sentAt + clockBehind);
      }
    }
  };
}
