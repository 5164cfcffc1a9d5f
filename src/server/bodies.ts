// How a request's body reaches its handler.
import { brotliDecompressSync, unzipSync } from "node:zlib";
import type { FastifyBodyParser, FastifyInstance } from "fastify";
import { OnceguardError } from "../core/index.js";

const PLAIN_TYPE = /^[\w.+-]+\/[\w.+-]+(?:; ?charset=[\w-]+)?$/;
const UNPACKERS = new Map([
  ["gzip", unzipSync],
  ["x-gzip", unzipSync],
  ["deflate", unzipSync],
  ["br", brotliDecompressSync],
]);

/** Whatever their type and method: the gateway needs them unchanged, and the API reads only JSON. */
export function takeBodiesAsBytes(app: FastifyInstance): void {
  app.addHttpMethod("GET", { hasBody: true, overrideExisting: true });
  app.removeAllContentTypeParsers();
  const parser = inTurns();
  // Fastify remembers which parser a type has, unless that is the catch-all.
  for (const type of ["application/json", "*"]) app.addContentTypeParser(type, { parseAs: "buffer" }, parser);
  // Fastify refuses a type such as "json" before it asks any parser, so it sees only plain ones. `raw.headers` keeps
  // what was sent.
  app.addHook("onRequest", (request, _, done) => {
    const type = request.raw.headers["content-type"];
    if (type !== undefined && !PLAIN_TYPE.test(type)) request.headers = { "content-type": "application/octet-stream" };
    done();
  });
}

/**
 * Hands on together all the bodies that one turn of the event loop has read. Handled as it came, each would go to Redis
 * in a write of its own whenever none is under way.
 */
function inTurns(): FastifyBodyParser<Buffer> {
  const waiting: (() => void)[] = [];
  const handOn = (): void => {
    for (const next of waiting.splice(0)) next();
  };
  return (_, body, done) => {
    if (waiting.push(() => done(null, body)) === 1) setImmediate(handOn);
  };
}

/**
 * A body without its Content-Encoding, of at most `limit` bytes. One that is not what the header says is given as it
 * is: clients put a charset there, and proxies unpack a body and leave the header.
 */
export function unpacked(body: Buffer, encoding: string | undefined, limit: number): Buffer {
  const unpack = encoding && UNPACKERS.get(encoding.toLowerCase());
  if (!unpack) return body;
  try {
    return unpack(body, { maxOutputLength: limit });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_BUFFER_TOO_LARGE") return body;
    throw new OnceguardError("LIMIT_EXCEEDED", `The body unpacks to more than maxBody, which is ${limit} bytes.`);
  }
}
