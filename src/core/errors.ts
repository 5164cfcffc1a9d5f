/** Stable across releases, and the same in every door. */
export type ErrorCode =
  /** A key, option or value that cannot be used. Nothing was sent. */
  | "INVALID_ARGUMENT"
  /** A connection string that cannot be read. */
  | "INVALID_ADDRESS"
  /** A stated limit on size, nesting or number was passed. */
  | "LIMIT_EXCEEDED"
  /** A queue holds as many deliveries, or as many bytes, as it may. The value was not recorded, and can be sent again. */
  | "BACKLOG_FULL"
  /** Redis could not be reached, or the connection was lost. */
  | "REDIS_UNAVAILABLE"
  /** Redis did not answer in time. */
  | "TIMEOUT"
  | "AUTH_FAILED"
  | "TLS_FAILED"
  /** The Redis user lacks a command, key or channel (NOPERM). */
  | "PERMISSION_DENIED"
  /** The key holds another Redis type (WRONGTYPE). */
  | "WRONG_TYPE"
  | "OUT_OF_MEMORY"
  /** Redis refused a command for any other reason. */
  | "REDIS_ERROR"
  /** The server is set to evict keys that a guard depends on. */
  | "EVICTION_UNSAFE"
  /** Fewer replicas than required have the write. */
  | "NOT_REPLICATED"
  /** The namespace was written in a format that this release does not know. */
  | "UNSUPPORTED_FORMAT"
  /** A backup is being restored into the namespace, or that was cut off. */
  | "RESTORING"
  /** The caller is no longer the owner: its lease was taken over or reset. */
  | "LEASE_LOST"
  /** The work finished, but Redis could not be told within the lease. */
  | "NOT_RECORDED"
  /** The work finished and counts as done, but its result cannot be replayed. */
  | "RESULT_NOT_STORED"
  /** Messages, audit events or the ticks of a schedule were missed. */
  | "GAP"
  /** A handler given to a consumer, listener or schedule threw. */
  | "HANDLER_FAILED"
  /** Redis came back without the namespace's data. */
  | "DATA_LOST"
  /** The guard was closed. */
  | "CLOSED";

interface ErrorDetails {
  cause?: unknown;
  /** What the call achieved before the fault: the work's result, the values popped, the rows sent. */
  value?: unknown;
  /** The request may have reached Redis and taken effect. */
  outcomeUnknown?: boolean;
}

/** A fault. Expected outcomes, such as a duplicate or a busy lock, are returned values instead. */
export class OnceguardError extends Error {
  override readonly name: string = "OnceguardError";
  readonly code: ErrorCode;
  /** What the call achieved before the fault: the work's result, the values popped, the rows sent. */
  declare readonly value?: unknown;
  /** The request may have reached Redis and taken effect. */
  readonly outcomeUnknown: boolean;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.outcomeUnknown = details.outcomeUnknown ?? false;
    // Not enumerable, so that logging the error does not log the user's data.
    if ("value" in details) Object.defineProperty(this, "value", { value: details.value });
  }
}

export function invalid(message: string): OnceguardError {
  return new OnceguardError("INVALID_ARGUMENT", message);
}

/** `what` starts the sentence: "The key has 3000 characters; the limit is 2048." */
export function overLimit(what: string, size: number, unit: string, limit: number): OnceguardError {
  return new OnceguardError("LIMIT_EXCEEDED", `${what} has ${size} ${unit}; the limit is ${limit}.`);
}

export function hasCode(error: unknown, code: ErrorCode): boolean {
  return error instanceof OnceguardError && error.code === code;
}

/** The values that a pop removed, or the rows of a push or publish, before this error cut it short. */
export function salvage<T>(error: unknown): T[] {
  return error instanceof OnceguardError && Array.isArray(error.value) ? error.value : [];
}

const TRANSIENT: ErrorCode[] = ["REDIS_UNAVAILABLE", "TIMEOUT", "NOT_REPLICATED"];

/** Whether the same request can succeed later with nobody changing anything. */
export function isTransient(error: unknown): error is OnceguardError {
  return error instanceof OnceguardError && TRANSIENT.includes(error.code);
}

/** Never throws, though anything can be thrown, and not all of it has a text. */
export function messageOf(error: unknown): string {
  try {
    return String(error instanceof Error ? error.message : error);
  } catch {
    return shown(error);
  }
}

/** A rejected input as an error message quotes it: short, and never an object's content. */
export function shown(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value);
  if (typeof value === "function") return "a function";
  if (typeof value === "object" && value !== null) return Array.isArray(value) ? "an array" : "an object";
  return String(value);
}
