// What goes into a gather and what comes out, for both of its forms.
import { add, valueStart } from "../delivery/add.js";
import type { Job } from "../delivery/job.js";
import type { DeliveryQueue } from "../delivery/queue.js";
import { tooDeep } from "../depth.js";
import type { Params, Result } from "../engine/operation.js";
import { invalid, OnceguardError } from "../errors.js";
import { type Key, keyText, parseKey } from "../key.js";
import { duration, integer, optional, type Settings } from "../options.js";
import { decodeResult, encodeResult, OVER_DEPTH, OVER_SIZE, omissionOf } from "../result.js";
import type { GatherBatch } from "./types.js";

const MAX_VALUE_BYTES = 1024 * 1024;
const DEFAULT_MAX_WAIT = 60_000;

export const keepRule = duration("1d", { min: 1 });
export const timingRules = {
  quiet: duration("5s"),
  maxWait: optional(duration()),
  maxItems: integer(1000, { max: 1000 }),
};

export function timingOf({ quiet, maxWait, maxItems }: Settings<typeof timingRules>): Record<string, number> {
  return { quiet, maxWait: maxWait ?? Math.max(quiet, DEFAULT_MAX_WAIT), maxItems };
}

/** How long an add without an id is remembered: well past the last moment at which it can be sent again. */
export function repeatWindow(queue: DeliveryQueue): number {
  return Math.max(4 * queue.engine.connection.timeout, 60_000);
}

export function readBatch({ about, values }: Job): GatherBatch {
  return {
    key: parseKey(about.key as string),
    values: values.map((stored) => decodeValue(stored.toString("utf8", valueStart(stored)))),
  };
}

/** A value that an earlier release stored too deep to read is given as its text, so that the rest of its batch goes on. */
function decodeValue(text: string): unknown {
  const { value, omitted } = decodeResult(text);
  return omitted === undefined ? value : text;
}

/** `key` is already in its stored spelling. */
export async function addValue(
  queue: DeliveryQueue,
  params: Params,
  token: string,
  { key, value, id }: { key: string; value: unknown; id: Key | undefined },
): Promise<Result> {
  // Chat systems number messages within a conversation, so an id counts for its key only.
  const ids = id === undefined ? [] : [JSON.stringify([key, keyText(id)])];
  const result = await add(queue, params, token, { label: key, key, ids, text: encodeValue(value) });
  if (result.outcome !== "refused") return result;
  const message = `Key ${key} of gather ${queue.name} is full: it may hold 10,000 values and 64 MiB. Is a consumer running?`;
  throw new OnceguardError("LIMIT_EXCEEDED", message);
}

function encodeValue(value: unknown): string {
  if (value === undefined) throw invalid("The value is undefined. Is its field missing from the event?");
  const text = encodeResult(value);
  const omission = omissionOf(text);
  if (omission === OVER_SIZE || Buffer.byteLength(text) > MAX_VALUE_BYTES) {
    throw new OnceguardError("LIMIT_EXCEEDED", "The value is larger than 1 MiB, which is a gather's limit.");
  }
  if (omission === OVER_DEPTH) throw tooDeep("The value");
  if (omission !== undefined) throw invalid(`The value cannot be stored: ${omission}`);
  return text;
}
