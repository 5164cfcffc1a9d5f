// A stored result is one of:
//   (empty)   undefined
//   JSON      a value that JSON gives back unchanged, which any language can read
//   ~…        any other value, as devalue writes it: dates, maps, big integers, bytes, cycles, class instances
//   !…        why the value could not be stored
import { DevalueError, parse, stringify } from "devalue";
import { isStackOverflow, isTooDeep, isTooDeepToRead, TOO_DEEP } from "./depth.js";
import { messageOf } from "./errors.js";

const MAX_RESULT_BYTES = 4 * 1024 * 1024;

/** Deeper than this is a cycle or close to one, and goes to the encoder that follows references. */
const MAX_JSON_DEPTH = 64;
const MAX_JSON_VALUES = MAX_RESULT_BYTES / 2;

/** Reasons for which a result is omitted. */
export const OVER_SIZE = `it is larger than ${MAX_RESULT_BYTES / 1024 / 1024} MiB`;
export const OVER_DEPTH = `it ${TOO_DEEP}`;

/** The stored result of a key whose own was erased. */
export const ERASED = "!it was erased";

export interface Replayed {
  value: unknown;
  /** Present when the first run's result could not be stored; `value` is then undefined. It says why. */
  omitted?: string;
}

/** Never throws: finished work must be recorded whatever it returned. */
export function encodeResult(value: unknown): string {
  if (value === undefined) return "";
  try {
    valuesLeft = MAX_JSON_VALUES;
    const text = isExactInJson(value, 0) ? JSON.stringify(value) : `~${richText(value)}`.toWellFormed();
    if (text.length > MAX_RESULT_BYTES / 3 && Buffer.byteLength(text) > MAX_RESULT_BYTES) return `!${OVER_SIZE}`;
    return text[0] === "~" && isTooDeep(value, text) ? `!${OVER_DEPTH}` : text;
  } catch (error) {
    return `!${reasonOf(error).slice(0, 200)}`;
  }
}

/** Why this encoded result holds no value, if that is so. */
export function omissionOf(encoded: string): string | undefined {
  return encoded[0] === "!" ? encoded.slice(1) : undefined;
}

export function decodeResult(encoded: string): Replayed {
  if (encoded === "") return { value: undefined };
  if (encoded[0] === "!") return { value: undefined, omitted: encoded.slice(1) };
  if (encoded[0] !== "~") return { value: JSON.parse(encoded) };
  try {
    const value: unknown = parse(encoded.slice(1), REVIVERS);
    if (!isTooDeepToRead(value, encoded)) return { value };
  } catch (error) {
    if (!isStackOverflow(error)) throw error;
  }
  return { value: undefined, omitted: OVER_DEPTH };
}

const REVIVERS = {
  Buffer: ([base64]: [string]) => Buffer.from(base64, "base64"),
  View: ([view]: [ArrayBufferView]) => view,
  Json(box: { toJSON?: unknown }): unknown {
    if (!Object.hasOwn(box, "toJSON")) throw new Error("it holds a cycle through a toJSON");
    return box.toJSON;
  },
  Instance: (fields: object) => fields,
  Fields: (fields: [string, unknown][]) => Object.fromEntries(fields),
};

function richText(value: unknown): string {
  let mayHideCycle = false;
  const text = stringify(value, {
    Buffer: (part) => Buffer.isBuffer(part) && [part.toString("base64")],
    // devalue would store the whole buffer behind a view, and Node's pool holds other data there, passwords included.
    View: (part) => ArrayBuffer.isView(part) && part.byteLength < part.buffer.byteLength && [ownCopy(part)],
    // devalue refuses a field named __proto__, which any sender can put in a JSON body.
    Fields(part) {
      if (!isPlainObject(part) || !Object.hasOwn(part, "__proto__")) return false;
      mayHideCycle = true;
      return Object.entries(part);
    },
    // In a box, since devalue takes a falsy answer for "not mine".
    Json(part) {
      if (!isInstance(part) || !hasToJson(part) || /^(Date|URL|Error|Temporal\..*)$/.test(kindOf(part))) return false;
      mayHideCycle = true;
      const data = part.toJSON();
      return data !== part && { toJSON: data };
    },
    Instance(part) {
      const fields = isInstance(part) && kindOf(part) === "Object" ? Object.entries(part) : [];
      return fields.length > 0 && Object.fromEntries(fields);
    },
  });
  // A cycle through such an object can be written but not read. Better to learn that now than at each replay.
  if (mayHideCycle) parse(text, REVIVERS);
  return text;
}

function isInstance(value: unknown): value is object {
  return typeof value === "object" && value !== null && !isPlainObject(value) && Object.getPrototypeOf(value) !== null;
}

export function kindOf(value: object): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

function ownCopy(view: ArrayBufferView): ArrayBufferView {
  const View = view.constructor as new (bytes: ArrayBufferLike) => ArrayBufferView;
  return new View(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}

function reasonOf(error: unknown): string {
  if (isStackOverflow(error)) return OVER_DEPTH;
  if (!(error instanceof DevalueError)) return messageOf(error);
  const where = `result${error.path}`;
  if (error.message.includes("non-POJO")) return `${where} is an instance of a class that does not show its data`;
  return error.message.includes("a function") ? `${where} is a function` : `${where}: ${error.message}`;
}

function hasToJson(value: object): value is { toJSON(): unknown } {
  return typeof (value as { toJSON?: unknown }).toJSON === "function";
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** Bounds the walk over a value whose parts are shared many times. */
let valuesLeft = 0;

function isExactInJson(value: unknown, depth: number): boolean {
  if (--valuesLeft < 0) return false;
  if (typeof value === "string" || typeof value === "boolean" || value === null) return true;
  if (typeof value === "number") return Number.isFinite(value) && !Object.is(value, -0);
  if (typeof value !== "object" || depth > MAX_JSON_DEPTH || hasToJson(value)) return false;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) if (!isExactInJson(value[index], depth + 1)) return false;
    return true;
  }
  if (!isPlainObject(value)) return false;
  for (const name in value) if (!isExactInJson(value[name], depth + 1)) return false;
  return true;
}
