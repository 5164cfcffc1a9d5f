// Encoders and decoders call themselves for each level of a value, and run out of stack somewhere past 1,500 levels.
// Where depends on the process, so a value can be written by one and unreadable to the next. A fixed limit prevents that.
import { invalid, messageOf, OnceguardError } from "./errors.js";

const MAX_DEPTH = 500;
/** Earlier releases stored values of any depth. Up to this one, callers can still print them and pass them on. */
const MAX_STORED_DEPTH = 2000;

export const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep`;

export function tooDeep(what: string): OnceguardError {
  return new OnceguardError("LIMIT_EXCEEDED", `${what} ${TOO_DEEP}.`);
}

/** `text` is the value as it is written. A level takes two characters, so a short text saves looking at the value. */
export function isTooDeep(value: unknown, text: string, limit: number = MAX_DEPTH): boolean {
  return text.length > 2 * limit && depthOf(value, limit, new Map()) > limit;
}

export function isTooDeepToRead(value: unknown, text: string): boolean {
  return isTooDeep(value, text, MAX_STORED_DEPTH);
}

export function isStackOverflow(error: unknown): boolean {
  return error instanceof RangeError && error.message.includes("call stack");
}

/** A caller's value as JSON, or undefined where JSON has nothing for it. `what` starts the sentence of an error. */
export function jsonOf(
  value: unknown,
  what: string,
  write: (value: unknown) => string | undefined = JSON.stringify,
): string | undefined {
  try {
    const text = write(value);
    if (text === undefined || !isTooDeep(value, text)) return text;
  } catch (error) {
    // The later lines of the message for a cycle name the value's fields.
    if (!isStackOverflow(error)) throw invalid(`${what} cannot be written as JSON: ${messageOf(error).split("\n")[0]}`);
  }
  throw tooDeep(what);
}

/** Gives up once the depth is known to exceed `room`. With `known`, a shared part is measured once, and a cycle ends. */
function depthOf(value: unknown, room: number, known: Map<object, number>): number {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return 0;
  let depth = known.get(value);
  if (depth !== undefined) return depth;
  if (room === 0) return 1;
  known.set(value, 0);
  depth = 1;
  for (const part of partsOf(value)) {
    depth = Math.max(depth, 1 + depthOf(part, room - 1, known));
    if (depth > room) break;
  }
  known.set(value, depth);
  return depth;
}

/** What an encoder would write of an object. */
function partsOf(value: object): Iterable<unknown> {
  if (value instanceof Map) return [...value.keys(), ...value.values()];
  if (value instanceof Set) return value;
  const { toJSON } = value as { toJSON?: unknown };
  const data: unknown = typeof toJSON === "function" ? toJSON.call(value) : value;
  return typeof data === "object" && data !== null ? Object.values(data) : [];
}
