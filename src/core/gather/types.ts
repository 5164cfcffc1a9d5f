import type { ConsumeOptions, Consumer, Deliveries, Handler, HandlerOptions, Leased } from "../delivery/types.js";
import type { Duration } from "../duration.js";
import type { Key } from "../key.js";

export interface GatherBatch<T = unknown> {
  /** As given to `add`, with numbers as strings. */
  key: Key;
  /** In the order added. */
  values: T[];
}

export interface GatherAddOptions {
  /** A value whose id this gather has seen under the same key is dropped. */
  id?: Key | undefined;
  /** How long the id is remembered. Default "1d". */
  keep?: Duration;
}

/** A batch is ready when the first of these is reached. */
export interface GatherTiming {
  /** The pause after its latest value. Default "5s". */
  quiet?: Duration;
  /** The time after its first value. Default "1m", or `quiet` if that is longer. */
  maxWait?: Duration;
  /** Its length, up to 1,000. Default 1,000. */
  maxItems?: number;
}

export interface GatherConsumeOptions extends ConsumeOptions, GatherTiming {}

export interface GatherJoinOptions extends GatherAddOptions, GatherTiming, HandlerOptions {
  /** Ends the waiting early; the call then rejects with the signal's reason. The value stays in its batch. */
  signal?: AbortSignal;
}

export interface GatherClaimOptions extends Omit<GatherJoinOptions, "onRefusal"> {
  /** Your own random text of 16 characters or more. With it, a claim whose answer was lost can be repeated. */
  token?: string;
}

export type GatherClaim<T = unknown> = ({ status: "batch"; values: T[] } & Leased) | { status: "merged" };
export type GatherOutcome<R> = { status: "ran"; value: R } | { status: "merged" };

export interface Gather<T = unknown> extends Deliveries<GatherBatch<T>> {
  /** Rejects with LIMIT_EXCEEDED for a value over 1 MiB, or when the key holds 10,000 values or 64 MiB. */
  add(key: Key, value: T, options?: GatherAddOptions): Promise<{ status: "added" | "duplicate" }>;
  /** Calls the handler for each batch, one at a time for a key. */
  consume(handler: Handler<GatherBatch<T>>, options?: GatherConsumeOptions): Promise<Consumer>;
  /** Adds the value and waits for its batch. One of the batch's callers runs its handler; the others were merged. */
  join<R>(
    key: Key,
    value: T,
    handler: Handler<GatherBatch<T>, R>,
    options?: GatherJoinOptions,
  ): Promise<GatherOutcome<R>>;
  /** `join` for work that spans processes. Nothing renews this lease but `renew`. */
  claim(key: Key, value: T, options?: GatherClaimOptions): Promise<GatherClaim<T>>;
}
