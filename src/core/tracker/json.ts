import { isSafeNumber, parse } from "lossless-json";
import { isTooDeepToRead, jsonOf } from "../depth.js";
import { invalid } from "../errors.js";

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value of JSON text, or undefined if it is not JSON. A number that would lose digits becomes a string. */
export function readJson(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    // The exact parser would run out of stack.
    if (!/\d{16}/.test(text) || isTooDeepToRead(value, text)) return value;
    return parse(text, null, {
      parseNumber: (digits) => (isSafeNumber(digits, { approx: true }) ? Number(digits) : digits),
      onDuplicateKey: ({ newValue }) => newValue,
    });
  } catch {
    return undefined;
  }
}

/**
 * A value as the tracker or the template stored it. The template's end in a stray quote. Text stands for what cannot be
 * read.
 */
export function readStored(text: string): unknown {
  const value = readJson(text.endsWith('}"') && text[0] === "{" ? text.slice(0, -1) : text);
  return value === undefined || isTooDeepToRead(value, text) ? text : value;
}

export function writeJson(value: unknown, name: string): string {
  const text = jsonOf(value, name);
  if (text !== undefined) return text;
  throw invalid(`${name} cannot be written as JSON.`);
}
