import type { ConsumeOptions, Consumer, Deliveries, Handler, Leased, RetryOptions } from "../delivery/types.js";
import type { Duration } from "../duration.js";
import type { Row } from "../redis/types.js";

export interface PushOptions {
  /** Default "left". With `pop` from the right that is a queue; "right" for both is a stack. */
  side?: "left" | "right";
  /** Values per command, up to 10,000. Default 100. */
  batchSize?: number;
  /** Default true: a bad first row or a failed first command fails the call. Turn it off for a stream's later parts. */
  failFast?: boolean;
}

export interface PushRow extends Row {
  /** The list's length after this row's batch, or null if the row failed. */
  listLength: number | null;
}

export interface PopOptions {
  /** Default "right". */
  side?: "left" | "right";
  /** The most values to return. Default 1. */
  max?: number;
  /**
   * Take no more once the values reach this size, such as "8mb". It is judged by the values so far, so it can be
   * passed.
   */
  maxSize?: string;
}

export interface ListConsumeOptions extends ConsumeOptions {
  /** The end to take from. Default "right". A consumer of the left end finds new values by polling. */
  side?: "left" | "right";
  /**
   * The most values to lease beyond `concurrency`, up to 512. A consumer leases only what its handler gets through in
   * about 5 ms, so a slow one leases none. Default 256.
   */
  prefetch?: number;
  /** "at-most-once" acknowledges a value before its handler runs, so a failure or a crash loses it. */
  delivery?: "at-least-once" | "at-most-once";
}

export interface TakeOptions extends RetryOptions {
  /** Default "right". */
  side?: "left" | "right";
  /** The most values to take, up to 1,000. A take also ends after about 1 MiB. Default 1. */
  max?: number;
  /** How long to wait for a first value. Default "0s". */
  wait?: Duration;
  /** How often to look while waiting. Default "100ms". */
  pollInterval?: Duration;
  /** Ends the waiting early; the call then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Your own random text of 16 characters or more. With it, a take whose answer was lost can be repeated. */
  token?: string;
}

export interface TakenValue extends Leased {
  value: string;
}

export interface ListLetter {
  value: string;
  /** The exact bytes of a value that is not UTF-8. `value` then only resembles it. */
  base64?: string;
}

export interface List extends Deliveries<ListLetter> {
  /** Adds the values in order, and gives a row for each. */
  push(values: readonly string[], options?: PushOptions): Promise<PushRow[]>;
  /** Removes values for good. */
  pop(options?: PopOptions): Promise<string[]>;
  /** The value that `pop` would give, left in place. */
  peek(options?: Pick<PopOptions, "side">): Promise<string | undefined>;
  /** Calls the handler for each value, which stays in Redis until the handler has returned. */
  consume(handler: Handler<string>, options?: ListConsumeOptions): Promise<Consumer>;
  /** Leases values for work that spans processes. Nothing renews these leases but `renew`. */
  take(options?: TakeOptions): Promise<TakenValue[]>;
}
