import { isSafeNumber, parse } from "lossless-json";
import { invalid, messageOf } from "../errors.js";

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value of JSON text, or undefined if it is not JSON. A number that would lose digits becomes a string. */
export function readJson(text: string): unknown {
  try {
    if (!/\d{16}/.test(text)) return JSON.parse(text);
    return parse(text, null, {
      parseNumber: (digits) => (isSafeNumber(digits, { approx: true }) ? Number(digits) : digits),
      onDuplicateKey: ({ newValue }) => newValue,
    });
  } catch {
    return undefined;
  }
}

/** A value as the tracker or the template stored it. The template's end in a stray quote. */
export function readStored(text: string): unknown {
  const value = readJson(text.endsWith('}"') && text[0] === "{" ? text.slice(0, -1) : text);
  return value === undefined ? text : value;
}

export function writeJson(value: unknown, name: string): string {
  try {
    const text = JSON.stringify(value);
    if (text !== undefined) return text;
  } catch (error) {
    throw invalid(`${name} cannot be written as JSON: ${messageOf(error).split("\n")[0]}.`);
  }
  throw invalid(`${name} cannot be written as JSON.`);
}
