// How a request's body reaches its handler.
import type { IncomingMessage } from "node:http";
import { brotliDecompressSync, unzipSync } from "node:zlib";
import { errorCodes, type FastifyInstance, type FastifyRequest, type RouteHandlerMethod } from "fastify";
import { invalid, OnceguardError } from "../core/index.js";
import { overloaded } from "./problem.js";
import type { Upload, Uploads } from "./uploads.js";

const PLAIN_TYPE = /^[\w.+-]+\/[\w.+-]+(?:; ?charset=[\w-]+)?$/;
const UNPACKERS = new Map([
  ["gzip", unzipSync],
  ["x-gzip", unzipSync],
  ["deflate", unzipSync],
  ["br", brotliDecompressSync],
]);
const NO_BYTES = Buffer.alloc(0);
/** What an upload's connection and headers count as, which bounds the number of those that send nothing. */
const OVERHEAD = 16 * 1024;
/** Closing a socket with unread bytes resets it, and the sender may then never see its answer. */
const LINGER = 2000;

/** The bytes of one request, which count towards the limit on all. */
class Body {
  /** Whole once the handler runs. */
  bytes: Buffer = NO_BYTES;
  isRefused = false;
  #length = 0;
  readonly #upload: Upload;
  readonly #limit: number;
  readonly #raw: IncomingMessage;
  #done: ((error?: Error) => void) | undefined;

  constructor(
    private readonly uploads: Uploads,
    request: FastifyRequest,
  ) {
    const declared = Number(request.raw.headers["content-length"] ?? 0);
    this.#upload = uploads.begin({ hasToken: request.hasToken, declared, onEvicted: () => this.#refuse() });
    this.#limit = request.routeOptions.bodyLimit;
    this.#raw = request.raw;
  }

  read(done: (error?: Error) => void): void {
    this.#done = done;
    if (this.#upload.sender.declared > this.#limit) this.#fail(new errorCodes.FST_ERR_CTP_BODY_TOO_LARGE());
    else if (!this.uploads.resize(this.#upload, OVERHEAD)) this.#refuse();
    else {
      this.#raw
        .on("data", (chunk: Buffer) => this.#append(chunk))
        .on("end", () => this.#finish())
        .on("error", () => this.#fail(invalid("The connection ended before the body did.")));
    }
  }

  unpacked(): Buffer {
    const plain = unpacked(this.bytes, this.#raw.headers["content-encoding"], this.#limit);
    if (plain === this.bytes || this.uploads.resize(this.#upload, this.bytes.length + plain.length)) return plain;
    throw tooManyBodies();
  }

  release(): void {
    this.uploads.release(this.#upload);
    // The request lives on while its answer is sent.
    this.bytes = NO_BYTES;
  }

  /** One buffer that doubles. A list of chunks would cost far more than its bytes if they came one at a time. */
  #append(chunk: Buffer): void {
    if (this.#done === undefined) return;
    const length = this.#length + chunk.length;
    if (length > this.#limit) this.#fail(new errorCodes.FST_ERR_CTP_BODY_TOO_LARGE());
    else if (length > this.bytes.length && !this.#grow(length)) this.#refuse();
    else this.#length += chunk.copy(this.bytes, this.#length);
  }

  /** By what has arrived and not by Content-Length, which costs a sender nothing. */
  #grow(needed: number): boolean {
    const size = Math.min(Math.max(needed, 2 * this.bytes.length), this.#upload.sender.declared || this.#limit);
    if (!this.uploads.resize(this.#upload, OVERHEAD + size)) return false;
    const larger = Buffer.allocUnsafe(size);
    this.bytes.copy(larger, 0, 0, this.#length);
    this.bytes = larger;
    return true;
  }

  #finish(): void {
    if (this.#done === undefined) return;
    this.uploads.finish(this.#upload);
    this.uploads.resize(this.#upload, this.bytes.length);
    this.bytes = this.bytes.subarray(0, this.#length);
    this.#end();
  }

  /** Not as an error of reading, for which Fastify closes the connection at once. What still arrives is dropped. */
  #refuse(): void {
    this.isRefused = true;
    this.release();
    setTimeout(() => this.#raw.complete || this.#raw.socket.destroy(), LINGER).unref();
    this.#end();
  }

  #fail(error: Error): void {
    if (this.#done === undefined) return;
    this.release();
    this.#end(error);
  }

  #end(error?: Error): void {
    const done = this.#done;
    this.#done = undefined;
    done?.(error);
  }
}

function tooManyBodies(): Error {
  return overloaded("This copy of the service holds as many request bodies as server.bodyMemory allows.");
}

/** Whatever their type and method: the gateway needs them unchanged, and the API reads only JSON. */
export function takeBodiesAsBytes(app: FastifyInstance, uploads: Uploads): void {
  app.addHttpMethod("GET", { hasBody: true, overrideExisting: true });
  app.removeAllContentTypeParsers();
  const inTurn = turns();
  // Fastify remembers which parser a type has, unless that is the catch-all.
  for (const type of ["application/json", "*"]) {
    app.addContentTypeParser(type, (request, _, done) => {
      if (request.is404) return done(null);
      const body = new Body(uploads, request);
      body.read((error) => (error ? done(error) : inTurn(() => done(null, body))));
    });
  }
  app.addHook("onRoute", (route) => {
    route.handler = releasingBody(route.handler);
  });
  // Fastify refuses a type such as "json" before it asks any parser, so it sees only plain ones. `raw.headers` keeps
  // what was sent.
  app.addHook("onRequest", (request, _, done) => {
    const type = request.raw.headers["content-type"];
    if (type !== undefined && !PLAIN_TYPE.test(type)) request.headers = { "content-type": "application/octet-stream" };
    done();
  });
}

/** A handler holds its body until it ends, even if the client has left long before. */
function releasingBody(handler: RouteHandlerMethod): RouteHandlerMethod {
  return function (request, reply) {
    const body = request.body as Body | undefined;
    if (body?.isRefused) throw tooManyBodies();
    const release = (): void => body?.release();
    let result: unknown;
    try {
      result = handler.call(this, request, reply);
      return result;
    } finally {
      if (result instanceof Promise) result.then(release, release);
      else release();
    }
  };
}

/**
 * Hands on together all the bodies that one turn of the event loop has read. Handled as it came, each would go to Redis
 * in a write of its own whenever none is under way.
 */
function turns(): (next: () => void) => void {
  const waiting: (() => void)[] = [];
  const handOn = (): void => {
    for (const next of waiting.splice(0)) next();
  };
  return (next) => {
    if (waiting.push(next) === 1) setImmediate(handOn);
  };
}

/** As it was sent. */
export function bodyOf({ body }: FastifyRequest): Buffer {
  return (body as Body | undefined)?.bytes ?? NO_BYTES;
}

export function unpackedBodyOf({ body }: FastifyRequest): Buffer {
  return (body as Body | undefined)?.unpacked() ?? NO_BYTES;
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
