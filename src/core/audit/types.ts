import type { Duration } from "../duration.js";
import type { Key } from "../key.js";
import type { Sink, SinkState } from "./sink/types.js";

export type * from "./sink/types.js";

/** Who is behind an operation, for the audit log. */
export interface Actor {
  /** Default: the host name and process id. */
  who?: string;
  /** The address of the run, such as an n8n execution. */
  link?: string;
}

/** One change, or one refusal. It never holds a token, result or payload. */
export interface AuditEvent {
  /** Unique in the namespace. */
  id: string;
  /** By Redis's clock, as ISO 8601. */
  time: string;
  /** "feature.verb", such as "once.claim". */
  action: string;
  key: string;
  outcome: string;
  fence?: number;
  attempt?: number;
  /** How many values or ticks the event stands for. */
  count?: number;
  who?: string;
  link?: string;
  detail?: Record<string, string | number | boolean>;
}

/** A date, an ISO 8601 time, milliseconds since 1970, or a duration before now such as "1h". */
export type Moment = Date | number | Duration;

export interface AuditOptions {
  /** Only this key, in any feature. */
  key?: Key;
  /** Only keys that begin with this text. */
  prefix?: string;
  /** Only this action ("once.claim") or feature ("once"). */
  action?: string;
  outcome?: string;
  since?: Moment;
  until?: Moment;
  /** Go on with new events as they come. Without `since` or `after`, only new ones. */
  follow?: boolean;
  newestFirst?: boolean;
  /** Start after the page that had this cursor. */
  after?: string;
  /** Ends the reading. */
  signal?: AbortSignal;
}

export interface AuditReadOptions extends AuditOptions {
  /** At most this many events. */
  limit?: number;
}

export interface AuditPage {
  /** May be empty: where a filter matched nothing, or once when a follower has caught up. */
  events: AuditEvent[];
  /** Give this as `after` to go on from here. */
  cursor: string;
  /** Events just before this page were trimmed or lost before they were read. */
  gap?: AuditGap;
}

export interface AuditGap {
  /** Like an event's, and the same for every reader that meets this gap. */
  id: string;
  /** When the gap ends. */
  time: string;
  /** How many events it swallowed, whatever the filter. Absent if Redis lost its data. */
  missed?: number;
}

/** What happened from `time` to the next point. */
export interface AuditTotals {
  time: string;
  ran: number;
  /** Duplicates, busy locks and skipped ticks. */
  stopped: number;
  /** Failures, crashes that were recovered from, and dead letters. */
  failed: number;
}

export interface AuditTotalsOptions {
  since: Moment;
  /** Default: now. */
  until?: Moment;
  /** Into how many equal spans to cut the time, up to 1,000. Default 60. */
  points?: number;
}

export interface Audit {
  /** Events one by one, oldest first unless `newestFirst`. */
  read(options?: AuditReadOptions): AsyncGenerator<AuditEvent>;
  /** The same events, as many at a time as were fetched together. */
  batches(options?: AuditReadOptions): AsyncGenerator<AuditEvent[]>;
  /** The same events in pages, each with a position to resume from. */
  pages(options?: AuditOptions): AsyncGenerator<AuditPage>;
  /** Counts over time, at a cost that does not depend on the size of the log. */
  totals(options: AuditTotalsOptions): Promise<AuditTotals[]>;
  /** How many events were logged after this cursor; without one, how many the log holds. */
  lag(after?: string): Promise<number>;
  /** A destination of the log that remembers how far it has come. */
  sink(name: string): Sink;
  /** Every sink of the namespace, by name. */
  sinks(): Promise<SinkState[]>;
}
