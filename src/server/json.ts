// JSON in which no number loses a digit. Where a double would, an integer is a bigint and any other number is its text.
import { compareNumber, isInteger, isNumber, parse } from "lossless-json";
import { configure } from "safe-stable-stringify";
import { invalid, OnceguardError, overLimit } from "../core/index.js";

const MAX_DEPTH = 64;
const MAX_DIGITS = 256;
/** A double holds any 15 digits, and is told from its neighbours by 17. */
const [SAFE_DIGITS, DISTINCT_DIGITS] = [15, 17];

const [QUOTE, BACKSLASH, PLUS, MINUS, DOT, ZERO, NINE] = [0x22, 0x5c, 0x2b, 0x2d, 0x2e, 0x30, 0x39];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT, BIG_E, SMALL_E] = [0x5b, 0x5d, 0x7b, 0x7d, 0x45, 0x65];

const stringifyAnything = configure({ deterministic: false });

/** Throws INVALID_ARGUMENT for text that is not JSON, without quoting it. */
export function parseJson(text: string): unknown {
  const isPlain = hasOnlyDoubles(text);
  try {
    if (isPlain) return JSON.parse(text);
    return parse(text, null, { parseNumber: exactly, onDuplicateKey: ({ newValue }) => newValue });
  } catch (error) {
    const position = /position (\d+)/.exec(String(error))?.[1];
    throw invalid(`The body is not valid JSON${position === undefined ? "" : ` at position ${position}`}.`);
  }
}

export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // A bigint, or a cycle in a result that the library stored.
    return stringifyAnything(value) as string;
  }
}

function exactly(digits: string): number | bigint | string {
  const double = Number(digits);
  if (isInteger(digits)) return Number.isSafeInteger(double) ? double : BigInt(digits);
  if (!Number.isFinite(double)) return digits;
  const isSpelt = (text: string): boolean => text === digits || compareNumber(text, digits) === 0;
  // C's printf writes 0.1 as 0.10000000000000001.
  return isSpelt(String(double)) || isSpelt(double.toPrecision(DISTINCT_DIGITS)) ? double : digits;
}

/** Whether JSON.parse would keep every number. The same pass enforces the limits, before a parser spends anything. */
function hasOnlyDoubles(text: string): boolean {
  let depth = 0;
  let isPlain = true;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = endOfString(text, at);
    else if (code === CLOSE_LIST || code === CLOSE_OBJECT) depth--;
    else if (code === OPEN_LIST || code === OPEN_OBJECT) {
      if (++depth > MAX_DEPTH)
        throw new OnceguardError("LIMIT_EXCEEDED", `The JSON is nested more than ${MAX_DEPTH} levels deep.`);
    } else if (code >= ZERO && code <= NINE) {
      const start = at;
      let hasExponent = false;
      for (let next = text.charCodeAt(at + 1); isInNumber(next); next = text.charCodeAt(++at + 1)) {
        hasExponent ||= next > NINE;
      }
      const length = at + 1 - start;
      if (length > MAX_DIGITS) throw overLimit("A number", length, "digits", MAX_DIGITS);
      if (isPlain && (length > SAFE_DIGITS || hasExponent)) {
        const digits = text.slice(start, at + 1);
        isPlain = !isNumber(digits) || typeof exactly(digits) === "number";
      }
    }
  }
  return isPlain;
}

function isInNumber(code: number): boolean {
  if (code > NINE) return code === SMALL_E || code === BIG_E;
  return code >= ZERO || code === DOT || code === MINUS || code === PLUS;
}

function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(end - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}
