import type { Duration } from "../duration.js";
import type { ErrorCode } from "../errors.js";

/** The options of `connect` that concern the link to Redis. Each wins over its counterpart in the address. */
export interface ConnectionOptions {
  /** How long to wait for a connection. Default "5s". */
  connectTimeout?: Duration;
  /** How long to wait for a reply, and for a broken connection to come back. Default "5s". */
  timeout?: Duration;
  /** How often a subscription checks its connection. A dead one is noticed within two of these. Default "5s". */
  heartbeat?: Duration;
  /** Put before the name of every channel that `guard.channel` publishes or listens to. */
  channelPrefix?: string;
  /** The PEM certificates to trust in place of the public authorities. */
  tlsCa?: string | Uint8Array;
  /** A PEM client certificate, for servers that ask for one. Needs `tlsKey`. */
  tlsCert?: string | Uint8Array;
  tlsKey?: string | Uint8Array;
  /** Accept any server certificate. Whoever is on the network path can then read the password and the data. */
  tlsSkipVerify?: boolean;
}

/** What became of one input value. */
export interface Row {
  isSuccess: boolean;
  /** The outcome in words. */
  message: string;
  /** The input value, as given. */
  request: unknown;
  /** On a failed row: why. */
  code?: ErrorCode;
  /** On a failed row: true if Redis may have the value all the same, so that sending it again could double it. */
  outcomeUnknown?: boolean;
}
