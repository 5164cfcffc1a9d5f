import { isTransient, type OnceguardError } from "../errors.js";
import { closed, notSent } from "./faults.js";
import { backOff } from "./scope.js";
import type { Wire } from "./wire.js";

/** Writes to the wire before it returns. */
export type Action<T> = (wire: Wire) => Promise<T>;

/** Whether a primary is still the one that others turn to. "unsure": not everyone who could know was reached. */
export type Standing = "primary" | "replaced" | "unsure";

/** What Sentinels or a Cluster know of a primary, and the primary itself does not. */
export interface Failover {
  /** Names the primary that serves this key now. */
  primaryOf(key: string): string;
  /** How many replicas could take its place, as last heard; undefined if that is kept from this user. */
  replicasOf(key: string): number | undefined;
  /** Asks afresh. A primary counts as replaced from the start of a failover. */
  standingOf(primary: string): Promise<Standing>;
}

/** Decides which server gets a command. */
export interface Router {
  readonly failover?: Failover;
  run<T>(key: string | undefined, action: Action<T>): Promise<T>;
  runOnPrimaries<T>(action: Action<T>): Promise<T[]>;
  /** A new wire, for the caller alone, to the server that has `key`. */
  open(key: string | undefined, signal: AbortSignal): Promise<Wire>;
}

interface Waiter {
  timer: NodeJS.Timeout;
  start(wire: Wire): void;
  fail(error: unknown): void;
}

/**
 * One wire after another to the same place, reconnected when a command needs it. Meanwhile commands wait here, in order,
 * and one that has been failed is out of the line: it can never be sent late. The client library's offline queue would
 * send a command after its time-out, and gives one error for a command that was sent and for one that was not.
 */
export class Link {
  readonly #waiters = new Set<Waiter>();
  #connecting = false;
  #lastFault?: OnceguardError;

  constructor(
    private readonly open: () => Promise<Wire>,
    private readonly timeout: number,
    private readonly signal: AbortSignal,
    private wire?: Wire,
  ) {}

  run<T>(action: Action<T>): Promise<T> {
    if (this.wire?.usable) return action(this.wire);
    if (this.signal.aborted) return Promise.reject(closed());
    return new Promise((resolve, fail) => {
      const timer = setTimeout(() => {
        this.#waiters.delete(waiter);
        fail(notSent(this.#lastFault?.message ?? "The connection to Redis is not back yet."));
      }, this.timeout);
      const waiter: Waiter = { timer, fail, start: (wire) => resolve(action(wire)) };
      this.#waiters.add(waiter);
      if (!this.#connecting) void this.#reconnect();
    });
  }

  /** Gives up on this place. The commands still waiting fail with `reason`. */
  abandon(reason: unknown): void {
    this.wire?.retire();
    this.#release((waiter) => waiter.fail(reason));
  }

  async #reconnect(): Promise<void> {
    this.#connecting = true;
    for (let failures = 0; this.#waiters.size > 0; failures++) {
      try {
        const wire = await this.open();
        this.wire = wire;
        this.#lastFault = undefined;
        this.#release((waiter) => waiter.start(wire));
      } catch (error) {
        if (isTransient(error)) {
          this.#lastFault = error;
          await backOff(failures, this.signal);
        } else this.abandon(error);
      }
    }
    this.#connecting = false;
  }

  #release(settle: (waiter: Waiter) => void): void {
    for (const waiter of this.#waiters) {
      clearTimeout(waiter.timer);
      settle(waiter);
    }
    this.#waiters.clear();
  }
}
