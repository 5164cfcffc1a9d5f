import type { ConsumeOptions, Consumer, Deliveries, Handler } from "../delivery/types.js";
import type { Duration } from "../duration.js";
import type { Key } from "../key.js";

export interface RouteEvent {
  /** The ids of the events in the body, up to 1,000 with 131,072 characters in all. It is stored if any of them is new. */
  ids: readonly Key[];
  /** Up to 32 MiB. */
  body: Uint8Array;
  /** A JSON value of up to 64 KiB that travels with the body, such as its headers. */
  head?: unknown;
  /** Deliveries with the same key go out one at a time, in the order accepted. */
  key?: Key | undefined;
}

export interface AcceptOptions {
  /** How long the ids are remembered. Default "30d". */
  keep?: Duration;
  /** How many deliveries may be unfinished, dead letters aside. Default 1,000,000. */
  maxBacklog?: number;
}

export interface Accepted {
  status: "accepted" | "duplicate";
  /** The delivery's id; for a duplicate, that of the earlier one. */
  id: string;
}

export interface RouteDelivery {
  /** The same on every attempt, and after a requeue. */
  id: string;
  /** The first of its ids, under which the audit log has its attempts. */
  eventId: string;
  key?: string;
  head: unknown;
  body: Buffer;
  acceptedAt: string;
}

export interface Route extends Deliveries<RouteDelivery> {
  /** Records the ids and stores the delivery in one operation. Rejects with BACKLOG_FULL when the backlog is full. */
  accept(event: RouteEvent, options?: AcceptOptions): Promise<Accepted>;
  consume(handler: Handler<RouteDelivery>, options?: ConsumeOptions): Promise<Consumer>;
}
