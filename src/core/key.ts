import { isInteger, parse } from "lossless-json";
import { invalid, overLimit, shown } from "./errors.js";

export type KeyPart = string | number | bigint;
/** What identifies a piece of work. A number and its digits as a string are the same part. */
export type Key = KeyPart | readonly KeyPart[];

export const MAX_KEY_LENGTH = 2048;

/** What a template string makes of a missing field. Taking these as keys would merge unrelated events. */
const MISSING = /^\s*(?:undefined|null|NaN|\[object Object\])?\s*$/;

/**
 * The one spelling of a key, as it is stored and shown. An array is JSON; a string stands for itself, unless it begins
 * like JSON and has to be quoted. No two keys share a spelling.
 */
export function keyText(key: Key): string {
  let text: string;
  if (Array.isArray(key)) {
    if (key.length === 0) throw invalid("The key is an empty array.");
    text = JSON.stringify(Array.from(key, (part, index) => partText(part, `Part ${index + 1} of the key`)));
  } else {
    text = partText(key, "The key");
    if (text[0] === "[" || text[0] === '"') text = JSON.stringify(text);
  }
  return withinLength(text, MAX_KEY_LENGTH, "The key");
}

/**
 * The key that a person means by this text: the inverse of `keyText`, an array however it is spaced and whether or not
 * its whole numbers are quoted, and any other text as itself.
 */
export function parseKey(text: string): Key {
  if (text[0] !== "[" && text[0] !== '"') return text;
  try {
    const key = parse(text, null, wholeNumber) as Key;
    if (Array.isArray(key)) return key.length > 0 && key.every(isTypedPart) ? key : text;
    return keyText(key) === text ? key : text;
  } catch {
    return text;
  }
}

/** An id too long for a number stays text, which is the same part. */
function wholeNumber(digits: string): unknown {
  if (!isInteger(digits)) return undefined;
  return digits.length < 16 ? Number(digits) : digits;
}

/** Parts that `keyText` refuses count too, so that `["order",""]` is an error and not a key. */
function isTypedPart(part: unknown): boolean {
  return typeof part === "string" || typeof part === "number" || part === null;
}

/** Checks the name of a schedule, list or the like. `what` starts a sentence: "The schedule's name". */
export function nameText(name: unknown, what: string): string {
  if (typeof name !== "string") throw invalid(`${what} must be a string; got ${shown(name)}.`);
  return withinLength(partText(name, what), MAX_KEY_LENGTH, what);
}

export function partText(part: unknown, what: string): string {
  if (typeof part === "string") {
    if (MISSING.test(part)) throw invalid(`${what} is ${shown(part)}. Is its field missing from the event?`);
    if (!part.isWellFormed()) throw invalid(`${what} holds half of a Unicode character. Was it cut short?`);
    return part;
  }
  if (typeof part === "bigint") return String(part);
  if (typeof part === "number" && Number.isFinite(part)) {
    if (Math.abs(part) <= Number.MAX_SAFE_INTEGER) return String(part);
    throw invalid(`${what} is the number ${part}, too large to have kept all its digits. Pass the id as a string.`);
  }
  throw invalid(`${what} must be a string or a number; got ${shown(part)}. Is its field missing from the event?`);
}

export function withinLength(text: string, limit: number, what: string): string {
  if (text.length <= limit) return text;
  throw overLimit(what, text.length, "characters", limit);
}

/** A stored field is "kind:key". For once it is "o:key", since there are millions and each letter counts. */
export function fieldPrefix(kind: string): string {
  return kind === "once" ? "o:" : `${kind}:`;
}

export function splitField(field: string): [kind: string, key: string] {
  const colon = field.indexOf(":");
  const kind = field.slice(0, colon);
  return [kind === "o" ? "once" : kind, field.slice(colon + 1)];
}
