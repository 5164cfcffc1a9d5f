// Answers that are sent piece by piece. A source is pulled only as fast as its client reads.
import { once } from "node:events";
import type { FastifyReply } from "fastify";
import { stringifyJson } from "../json.js";
import { type Problem, problemOf } from "../problem.js";

const HEARTBEAT = 15_000;
/** A client that takes nothing for this long is cut off. */
export const MAX_STALL = 30_000;

export interface StreamFormat {
  type: string;
  /** Sent while nothing else is, so that proxies keep the connection and the client can tell that it lives. */
  heartbeat?: string;
  /** The last piece of a stream that failed. Without it the connection is broken, so that the end is not mistaken. */
  failure?: (problem: Problem) => string;
}

export const jsonLine = (value: unknown): string => `${stringifyJson(value)}\n`;

/** JSON has no raw line breaks, so no data can forge an event. */
export function serverEvent(event: string, data: unknown, id?: string): string {
  return `event: ${event}\n${id === undefined ? "" : `id: ${id}\n`}data: ${stringifyJson(data)}\n\n`;
}

export const JSON_LINES: StreamFormat = { type: "application/x-ndjson", failure: (error) => jsonLine({ error }) };
export const CSV: StreamFormat = { type: "text/csv" };
export const EVENTS: StreamFormat = {
  type: "text/event-stream",
  heartbeat: ":\n\n",
  failure: (problem) => serverEvent("problem", problem),
};

export async function* jsonLines(items: AsyncIterable<unknown>, limit = Infinity): AsyncGenerator<string> {
  let count = 0;
  for await (const item of items) {
    yield jsonLine(item);
    if (++count >= limit) return;
  }
}

/** A fault before the first piece is thrown, and so gets a status of its own. */
export async function sendStream(
  reply: FastifyReply,
  format: StreamFormat,
  pieces: AsyncIterable<string>,
  signal: AbortSignal,
  whileBehind: (caughtUp: Promise<unknown>) => Promise<void>,
): Promise<void> {
  const response = reply.raw;
  let heartbeat: NodeJS.Timeout | undefined;
  const begin = (): void => {
    if (response.headersSent) return;
    reply.hijack();
    response.writeHead(200, {
      "content-type": `${format.type}; charset=utf-8`,
      "cache-control": "no-store",
      "x-content-type-options": "nosniff",
      "x-accel-buffering": "no",
    });
    response.flushHeaders();
    if (format.heartbeat) heartbeat = setInterval(() => response.write(format.heartbeat), HEARTBEAT);
  };

  try {
    for await (const piece of pieces) {
      begin();
      if (piece === "" || response.write(piece)) continue;
      const stalled = setTimeout(() => response.destroy(), MAX_STALL);
      await whileBehind(once(response, "drain", { signal })).finally(() => clearTimeout(stalled));
    }
    signal.throwIfAborted();
    begin();
    response.end();
  } catch (thrown) {
    const error: unknown = signal.aborted ? signal.reason : thrown;
    if (!response.headersSent) throw error;
    if (format.failure) response.end(format.failure(problemOf(error)));
    else response.destroy();
  } finally {
    clearInterval(heartbeat);
  }
}
