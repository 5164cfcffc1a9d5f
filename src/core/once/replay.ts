// A duplicate's result. Lua hashes every byte of a string that it touches, so the script hands over the whole record
// (record/format.lua) instead of cutting the value out, and a large value is fetched without a script.
import type { Engine } from "../engine/engine.js";
import type { Result } from "../engine/operation.js";
import { DONE_LARGE, readReference, valueIn } from "../record/format.js";
import type { PartitionKey } from "../redis/keys.js";
import { decodeResult, type Replayed } from "../result.js";
import { SizeLimit } from "./size-limit.js";

/** Bounds what Redis has to buffer for one guard, however many duplicates arrive together. */
const MAX_BYTES_IN_FLIGHT = 8 * 1024 * 1024;

const sizeLimits = new WeakMap<Engine, SizeLimit>();

interface Answer extends Result {
  largeResult?: string;
}

function recordOf({ detail }: Result): Buffer {
  return (Array.isArray(detail) ? detail[0] : detail) as Buffer;
}

export function lacksResult(answer: Answer): boolean {
  return answer.outcome === "duplicate" && answer.largeResult === undefined && recordOf(answer)[0] === DONE_LARGE;
}

export function replayOf(answer: Answer): Replayed {
  return decodeResult(answer.largeResult ?? valueIn(recordOf(answer)));
}

/** Completes an answer that `lacksResult`. Undefined if the key has changed since. */
export async function withResult(
  engine: Engine,
  field: string,
  answer: Result,
  signal?: AbortSignal,
): Promise<Answer | undefined> {
  const record = recordOf(answer);
  const sizeLimit = sizeLimits.get(engine) ?? new SizeLimit(MAX_BYTES_IN_FLIGHT);
  sizeLimits.set(engine, sizeLimit);
  const partition = (await engine.open()).partitionOf(field);
  const [size, name] = readReference(valueIn(record));
  const read = (hash: PartitionKey, inHash: string) =>
    engine.read("HGET", [partition.key(hash), inHash]) as Promise<Buffer | null>;
  // A large value goes only with its record, unless Redis evicts it.
  const readBoth = () => {
    signal?.throwIfAborted();
    return Promise.all([read("largeValues", name), read("records", field)]);
  };
  const [value, recordAfter] = await sizeLimit.spend(size, readBoth);
  if (!recordAfter?.equals(record)) return undefined;
  return { ...answer, largeResult: value?.toString() ?? "!Redis has evicted it" };
}
