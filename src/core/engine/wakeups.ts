// Scripts announce a change on Pub/Sub, and waiters listen. A message can be missed, so every waiter also polls.

import { newToken } from "../lease/token.js";
import type { Connection, Subscription } from "../redis/connection.js";
import { wakeChannel } from "../redis/keys.js";
import { timerDelay } from "../time.js";

/** How often a waiter looks for itself, in milliseconds. */
export const POLL_INTERVAL = 500;

const RESUBSCRIBE_AFTER = 10_000;

const sleepersBySignal = new WeakMap<EventTarget, Set<Watch>>();

/** Many waiters share a shutdown signal. With a listener each, Node warns of a leak, and walks them all to add one. */
function wakeSleepers(this: EventTarget): void {
  for (const watch of sleepersBySignal.get(this) ?? []) watch.wake();
}

/** Returns the way to take that back. */
function wakeOnAbort(watch: Watch, signal: AbortSignal): () => void {
  const sleepers = sleepersBySignal.get(signal) ?? new Set();
  if (sleepers.size === 0) signal.addEventListener("abort", wakeSleepers);
  sleepersBySignal.set(signal, sleepers.add(watch));
  return () => {
    if (sleepers.delete(watch) && sleepers.size === 0) signal.removeEventListener("abort", wakeSleepers);
  };
}

/** One waiter's interest in a topic. A wake-up that arrives between two sleeps ends the next one at once. */
export class Watch {
  private woken = false;

  constructor(
    /** Undefined if no message is meant for it. */
    private readonly wakeups: Wakeups | undefined,
    readonly stop: () => void,
    private endSleep: (() => void) | undefined,
  ) {}

  wake(): void {
    this.woken = true;
    this.endSleep?.();
  }

  /** Resolves on a wake-up, after `ms`, or when `signal` aborts. */
  async sleep(ms: number, signal?: AbortSignal): Promise<void> {
    const { wakeups } = this;
    if (wakeups) wakeups.sleepers++;
    await this.rest(ms, signal);
    if (wakeups) wakeups.sleepers--;
  }

  /** `sleep`, for a waiter that has another way to hear of a change, and so needs no proof that the link is alive. */
  async rest(ms: number, signal?: AbortSignal): Promise<void> {
    this.wakeups?.listen();
    if (!this.woken && !signal?.aborted) {
      const timer = setTimeout(() => this.wake(), timerDelay(ms));
      const ignoreAbort = signal && wakeOnAbort(this, signal);
      await new Promise<void>((resolve) => {
        this.endSleep = resolve;
      });
      clearTimeout(timer);
      ignoreAbort?.();
    }
    this.woken = false;
  }
}

export class Wakeups {
  /** Names this client's own channel. */
  readonly inbox: string = newToken();
  isListening = false;
  /** Waiters that are late if the subscription has died unnoticed. */
  sleepers = 0;
  private readonly watches = new Map<string, Set<Watch>>();
  private subscription: Promise<Subscription | undefined> | undefined;
  private retryAt = 0;

  constructor(
    private readonly connection: Connection,
    private readonly namespace: string,
  ) {}

  /**
   * Start watching before the operation that may have to wait, or its wake-up can slip by.
   * `onWake` is for a waiter with a timer of its own, which calls `listen` and never `sleep`.
   */
  watch(topic: string, onWake?: () => void): Watch {
    return this.add(topic, this, onWake);
  }

  /** A watch that subscribes to nothing. Like any other, it is woken when the guard closes. */
  timer(): Watch {
    return this.add("", undefined, undefined);
  }

  private add(topic: string, source: Wakeups | undefined, onWake: (() => void) | undefined): Watch {
    const watches = this.watches.get(topic) ?? new Set();
    const stop = (): void => {
      if (watches.delete(watch) && watches.size === 0) this.watches.delete(topic);
    };
    const watch = new Watch(source, stop, onWake);
    this.watches.set(topic, watches.add(watch));
    return watch;
  }

  wakeAll(): void {
    for (const watches of this.watches.values()) for (const watch of watches) watch.wake();
  }

  /** Subscribes on first need, so that a client that never waits has one connection. */
  listen(): void {
    if (this.subscription !== undefined || performance.now() < this.retryAt) return;
    const onUp = (): void => {
      this.isListening = true;
      this.wakeAll();
    };
    this.subscription = this.connection
      .subscribe([wakeChannel(this.namespace), wakeChannel(this.namespace, this.inbox)], {
        onMessage: (topic) => {
          for (const watch of this.watches.get(topic) ?? []) watch.wake();
        },
        onDown: () => {
          this.isListening = false;
        },
        onUp,
        isIdle: () => this.sleepers === 0,
      })
      .then(
        (subscription) => {
          onUp();
          return subscription;
        },
        () => {
          this.subscription = undefined;
          this.retryAt = performance.now() + RESUBSCRIBE_AFTER;
          return undefined;
        },
      );
  }

  async close(): Promise<void> {
    const subscription = await this.subscription;
    this.retryAt = Number.POSITIVE_INFINITY;
    await subscription?.close();
  }
}
