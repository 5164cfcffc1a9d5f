// The core's public face: all that a door may import.
export { checkSinkOptions } from "./audit/index.js";
export type * from "./audit/types.js";
export * from "./channel/index.js";
export { type ConnectOptions, connect } from "./connect.js";
export * from "./doctor/index.js";
export { type Duration, formatDuration, parseDuration } from "./duration.js";
export { type ErrorCode, invalid, isTransient, messageOf, OnceguardError, shown } from "./errors.js";
export * from "./gather/index.js";
export type { CloseOptions, Guard } from "./guard.js";
export { type Key, type KeyPart, keyText, MAX_KEY_LENGTH, parseKey } from "./key.js";
export type { Renewed, RenewOptions, ResetOutcome } from "./lease/by-hand.js";
export type { TransferableContext, Work, WorkContext } from "./lease/context.js";
export type { KeyLeases, LeasesOptions, LeaseView } from "./lease/view.js";
export * from "./list/index.js";
export type * from "./lock/types.js";
export { fingerprintOf } from "./once/fingerprint.js";
export { MAX_RESULT_BYTES } from "./once/result.js";
export type * from "./once/types.js";
export * from "./operator.js";
export {
  type AddressFields,
  type ConnectionOptions,
  describeAddress,
  formatAddress,
  parseAddress,
} from "./redis/connection.js";
export type { Row } from "./redis/rows.js";
export * from "./route/index.js";
export * from "./schedule/index.js";
export type { Actor } from "./session.js";
export { parseSize } from "./size.js";
export * from "./tracker/index.js";
