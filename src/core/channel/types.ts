import type { OnceguardError } from "../errors.js";
import type { Row } from "../redis/types.js";

export interface PublishOptions {
  /** Use sharded Pub/Sub (Redis 7 and later). Only sharded listeners hear it. */
  sharded?: boolean;
  /** Default true: a bad first row or a failed first command fails the call. Turn it off for a stream's later parts. */
  failFast?: boolean;
}

export interface PublishRow extends Row {
  /** How many subscribers got the message, or null if the row failed. */
  subscriberCount: number | null;
}

export interface ListenOptions {
  /** Take the name as a glob, such as "orders.*". */
  pattern?: boolean;
  /** Use sharded Pub/Sub (Redis 7 and later). */
  sharded?: boolean;
  /** How many handlers may run together. Default 1, which keeps the order. */
  concurrency?: number;
  /** How many messages may wait for the handler. Further ones are dropped, counted and reported. Default 10,000. */
  maxBuffered?: number;
  /** The same limit by size. Default "16mb". */
  maxBufferedSize?: string;
  /** Gets gaps, breaks and what the handler throws. Default: the guard's `onWarning`. */
  onWarning?: (warning: OnceguardError) => void;
}

export interface MessageContext {
  /** Where the message was published, without the channel prefix. */
  channel: string;
}

export type MessageHandler = (message: string, context: MessageContext) => unknown;

/** The `value` of a warning with the code GAP. */
export type ChannelGap =
  | { reason: "disconnected"; from: Date; to: Date }
  | { reason: "overflow" | "stopped"; dropped: number }
  | { reason: "not-utf8"; dropped: 1; base64: string };

export interface Listener {
  /** Resolves once the listener has stopped. Rejects if Redis refused to let it subscribe again. */
  readonly done: Promise<void>;
  /** Messages that arrived but were never handled. */
  readonly dropped: number;
  /** The bytes of the messages that wait for the handler. */
  readonly bufferedSize: number;
  /** Unsubscribes and waits for running handlers. Waiting messages are dropped and reported, unless `drain` is set. */
  stop(options?: { drain?: boolean }): Promise<void>;
}

export interface Channel {
  /** Publishes the messages in order, and gives a row for each. If it is cut short, the error's `value` has the rows. */
  publish(messages: readonly string[], options?: PublishOptions): Promise<PublishRow[]>;
  /** Resolves once subscribed. */
  listen(handler: MessageHandler, options?: ListenOptions): Promise<Listener>;
}
