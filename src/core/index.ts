// All that a door may import: the library, and what only the doors need.
export { checkSinkOptions } from "./audit/sink/index.js";
export { checkConnectOptions } from "./connect.js";
export { formatDuration, parseDuration } from "./duration.js";
export { hasCode, invalid, messageOf, overLimit, salvage, shown } from "./errors.js";
export { keyText } from "./key.js";
export { LEASE_STATUSES, RUN_STATUSES } from "./lease/reset.js";
export * from "./library.js";
export { mergeServers } from "./merge/index.js";
export * from "./operator.js";
export { holdsPlaceholder, isPlaceholder, UNFILLED } from "./placeholder.js";
export { type AddressFields, formatAddress, parseAddress } from "./redis/address.js";
export { delayRenewalThread } from "./renewal/thread.js";
export { checkRouteOptions } from "./route/index.js";
export { checkScheduleOptions } from "./schedule/index.js";
export { parseSize } from "./size.js";
export { endTicket, keepTicket, renewTicket, type Ticket, type TicketEnding } from "./ticket.js";
export { timerDelay } from "./time.js";
export { trackerRecordOf } from "./tracker/record.js";
