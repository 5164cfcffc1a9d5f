import type { Duration } from "../duration.js";
import type { Renewed, RenewOptions, TransferableContext } from "../lease/types.js";

export type QueueKind = "list" | "gather" | "route";

/** A delivery becomes a dead letter at `maxAttempts` or after `retryFor`, whichever comes first. */
export interface RetryOptions {
  /** How long a crashed handler keeps its delivery. Renewed while the handler runs. Default "30s". */
  lease?: Duration;
  /** A crash counts as an attempt. Default 5, or no limit where there is a `retryFor`. */
  maxAttempts?: number;
  /** How long to keep trying after the first failure. Default: "1d" for a route, otherwise none. */
  retryFor?: Duration;
  /** The wait after the first failure. It doubles with each one. Default "1s". */
  backoff?: Duration;
  /** The longest wait. Default "10m". */
  maxBackoff?: Duration;
}

export interface HandlerOptions extends RetryOptions {
  /**
   * When `once` or `lock` inside the handler answers that its work did not run: deliver the value again ("retry", the
   * default), or leave that to the handler ("ignore").
   */
  onRefusal?: "retry" | "ignore";
}

export interface ConsumeOptions extends HandlerOptions {
  /** How many handlers run at once in this consumer, up to 10,000. Default: 1 for a list, otherwise 16. */
  concurrency?: number;
  /**
   * How often an idle consumer looks for work that nothing told it of. By default every second, and for a gather or a
   * route once a minute while it is empty and nothing is added to the audit log.
   */
  pollInterval?: Duration;
}

/** Returning acknowledges the delivery. Throwing fails it; the error may have the properties of `RetryAdvice`. */
export type Handler<Content, T = unknown> = (content: Content, context: TransferableContext) => T | Promise<T>;

export interface RetryAdvice {
  /** Wait this long in place of the back-off: at least `backoff`, and at most a day. */
  retryAfter?: Duration;
  /** Another attempt would not help. */
  deadLetter?: boolean;
}

export interface ReleaseOptions extends RetryAdvice {
  /** Why it failed. A dead letter shows the first 1,000 characters. */
  error?: string;
}

export interface Consumer {
  /** Takes no more, lets running handlers finish, and gives back the rest. Inside one, it waits a second at most. */
  stop(): Promise<void>;
  /** Resolves once stopped, or rejects with the fault that stopped it. It is safe to ignore. */
  readonly done: Promise<void>;
}

/** What a caller needs in order to end a delivery by hand. */
export interface Leased {
  token: string;
  attempt: number;
  fence: number;
}

export interface Depth {
  /** Values that have had no attempt yet. */
  waiting: number;
  /** Deliveries under a lease. For a gather, this and the next two count batches. */
  inFlight: number;
  /** Deliveries that wait for another attempt. */
  retrying: number;
  dead: number;
}

export interface QueueStatus extends Depth {
  kind: QueueKind;
  name: string;
}

export type DeadLetter<Content> = Content & {
  id: string;
  /** The message of the last failure. */
  error: string;
  attempts: number;
  failedAt: string;
};

export interface DeadLetterOptions {
  /** At most this many, up to 1,000. A page also ends after about 4 MiB. Default 100. */
  limit?: number;
  /** The `cursor` of the page before. */
  after?: string;
}

export interface DeadLetterPage<Content> {
  letters: DeadLetter<Content>[];
  /** Present if more follow. */
  cursor?: string;
  /** Stands for the letters that were dead when this page was read, on any page. */
  asOf: string;
}

export interface AllDeadLettersOptions {
  /** With "all", the `asOf` of the page that you saw. Letters that have died since are left alone. */
  asOf?: string;
}

export interface DeadLetters<Content> {
  /** Oldest first. */
  list(options?: DeadLetterOptions): Promise<DeadLetterPage<Content>>;
  /** Puts letters at the back of their queue, with no attempts counted. `count` leaves out ids that were not there. */
  requeue(ids: readonly string[] | "all", options?: AllDeadLettersOptions): Promise<{ count: number }>;
  discard(ids: readonly string[] | "all", options?: AllDeadLettersOptions): Promise<{ count: number }>;
}

/** What a list, a gather and a route have in common. */
export interface Deliveries<Content> {
  readonly name: string;
  readonly deadLetters: DeadLetters<Content>;
  depth(): Promise<Depth>;
  /** This, `complete` and `release` work from any process, and reject with LEASE_LOST if the token is not the owner's. */
  renew(token: string, options?: RenewOptions): Promise<Renewed>;
  /** Acknowledges the delivery. */
  complete(token: string): Promise<{ status: "completed" }>;
  /** Fails the delivery: "failed" if it will be tried again. */
  release(token: string, options?: ReleaseOptions): Promise<{ status: "failed" | "dead" }>;
}
