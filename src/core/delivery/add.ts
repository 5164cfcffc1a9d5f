import type { Params, Result } from "../engine/operation.js";
import { OnceguardError } from "../errors.js";
import { ADD } from "./programs.js";
import type { DeliveryQueue } from "./queue.js";

/** Looking up, remembering and logging an id takes Redis as long as reading this many bytes. */
const ID_WEIGHT = 512;
/** Adding to a long batch rewrites the list of its values. This keeps a script call to about 80 such operations. */
const GATHER_WEIGHT = 3000;
const LINE_FEED = 10;

export interface Addition {
  /** Its key in the audit log. */
  label: string;
  /** Values with the same key are delivered in order. */
  key: string | undefined;
  ids: readonly string[];
  /** The value to store: this text, then these bytes. */
  text: string;
  bytes?: Uint8Array;
}

/** Runs the operation of add.lua, which draws the payload. */
export async function add(queue: DeliveryQueue, params: Params, token: string, addition: Addition): Promise<Result> {
  const { label, key, ids, text, bytes } = addition;
  const start = `${JSON.stringify([key === label || (key ?? false), ...ids])}\n${text}`;
  const payload = bytes === undefined ? start : Buffer.concat([Buffer.from(start), bytes]);
  const weight = ID_WEIGHT * ids.length + (queue.kind === "gather" ? GATHER_WEIGHT : 0);
  const result = await queue.run(ADD, { key: queue.auditKey(label), params, token, payload, weight, order: key });
  if (result.outcome === "refused" && String(result.detail) === "bytes") throw outOfShare(queue);
  return result;
}

export function outOfShare({ kind, name }: DeliveryQueue): OnceguardError {
  const message =
    `The ${kind} ${name} may take only a part of Redis's free memory, and has no room for this. ` +
    `Is its ${kind === "route" ? "target" : "consumer"} down? Discard its dead letters, or raise maxmemory.`;
  return new OnceguardError("BACKLOG_FULL", message);
}

/** Where the value starts in a payload, which is stored whole. */
export function valueStart(stored: Buffer): number {
  return stored.indexOf(LINE_FEED) + 1;
}
