// A stored delivery is its head as JSON, a line feed, and its body. JSON holds no line feed of its own.

import { type Addition, valueStart } from "../delivery/add.js";
import type { Job } from "../delivery/job.js";
import { isTooDeepToRead, jsonOf } from "../depth.js";
import { invalid, overLimit, shown } from "../errors.js";
import { keyText } from "../key.js";
import { isoTime } from "../time.js";
import type { RouteDelivery, RouteEvent } from "./types.js";

const MAX_IDS = 1000;
const MAX_IDS_LENGTH = 128 * 1024;
const MAX_HEAD_LENGTH = 64 * 1024;
const MAX_BODY_BYTES = 32 * 1024 * 1024;
const LINE_FEED = 10;

export function encodeEvent(event: RouteEvent): Addition {
  const { ids, body, head, key }: Partial<RouteEvent> = event ?? {};
  if (!Array.isArray(ids) || ids.length === 0) throw invalid(`ids must hold at least one id; got ${shown(ids)}.`);
  if (!(body instanceof Uint8Array)) throw invalid("body must be a Buffer or a Uint8Array.");
  const text = jsonOf(head, "head") ?? "";
  within(ids.length, MAX_IDS, "The event", "ids");
  within(text.length, MAX_HEAD_LENGTH, "The head", "characters");
  within(body.length, MAX_BODY_BYTES, "The body", "bytes");
  const texts = ids.length === 1 ? [keyText(ids[0])] : [...new Set(Array.from(ids, (id) => keyText(id)))];
  within(
    texts.reduce((sum, id) => sum + id.length, 0),
    MAX_IDS_LENGTH,
    "The list of ids",
    "characters",
  );
  return {
    label: texts[0] as string,
    key: key === undefined ? undefined : keyText(key),
    ids: texts,
    text: `${text}\n`,
    bytes: body,
  };
}

export function readDelivery({ id, about, values }: Job): RouteDelivery {
  const stored = values[0] as Buffer;
  const headStart = valueStart(stored);
  const headEnd = stored.indexOf(LINE_FEED, headStart);
  return {
    id,
    eventId: about.label as string,
    ...(about.key !== undefined && { key: about.key }),
    head: headEnd === headStart ? undefined : readHead(stored.toString("utf8", headStart, headEnd)),
    // A copy, so that a body which the handler keeps does not keep the whole reply in memory.
    body: Buffer.from(stored.subarray(headEnd + 1)),
    acceptedAt: isoTime(about.firstAt as number),
  };
}

/** A head that an earlier release stored too deep to pass on is given as its text. */
function readHead(text: string): unknown {
  const head: unknown = JSON.parse(text);
  return isTooDeepToRead(head, text) ? text : head;
}

function within(size: number, limit: number, what: string, unit: string): void {
  if (size > limit) throw overLimit(what, size, unit, limit);
}
