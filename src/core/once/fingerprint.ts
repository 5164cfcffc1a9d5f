import { createHash } from "node:crypto";
import { isAnyArrayBuffer } from "node:util/types";
import { configure } from "safe-stable-stringify";
import { jsonOf } from "../depth.js";
import { invalid } from "../errors.js";
import { isPlainObject, kindOf } from "../result.js";

const stableJson = configure({ circularValue: TypeError });
const LISTED = ["Map", "Set", "URLSearchParams", "Headers"];

/** A 132-bit digest of a JSON value that does not depend on the order of its fields. */
export function fingerprintOf(content: unknown): string {
  const text = jsonOf(content, "The content", comparableJson);
  if (text === undefined) throw invalid("The content must be a JSON value.");
  return createHash("sha256").update(text).digest("base64url").slice(0, 22);
}

function comparableJson(content: unknown): string | undefined {
  return stableJson(bytesDigest(content) ?? content, comparable);
}

/** JSON writes {} for an object that keeps its content out of sight, which would make all such objects equal. */
function comparable(this: Record<string, unknown>, name: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  if (value === this[name] && isPlainObject(value)) return value;
  // `value` has been through toJSON, which makes a Buffer a list of numbers.
  const bytes = bytesDigest(this[name]);
  if (bytes !== undefined) return bytes;
  const kind = kindOf(value);
  if (LISTED.includes(kind)) return [...(value as Iterable<unknown>)];
  const className = Object.getPrototypeOf(value)?.constructor?.name ?? "Object";
  if (kind === "Object" && (className === "Object" || Object.keys(value).length > 0)) return value;
  if (kind === "Promise") throw new TypeError("it holds a promise. Is an await missing?");
  throw new TypeError(`it holds an instance of ${className || "a class"}, whose content JSON does not show.`);
}

function bytesDigest(value: unknown): { sha256: string } | undefined {
  const bytes = isAnyArrayBuffer(value) ? new DataView(value) : value;
  if (!ArrayBuffer.isView(bytes)) return undefined;
  return {
    sha256: createHash("sha256")
      .update(bytes as DataView)
      .digest("base64url"),
  };
}
