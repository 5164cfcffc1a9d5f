// Calls to the addresses in the configuration. Nothing from a request chooses the address, and no redirect is followed.
import http, { type OutgoingHttpHeaders, STATUS_CODES } from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";
import { type Duration, formatDuration } from "../core/index.js";

/** Under the five seconds after which Node servers, n8n among them, close an idle connection. */
const IDLE_TIMEOUT = 4000;
const MAX_ANSWER_BYTES = 1024 * 1024;

/** Its message names neither the address nor the answer's body, since either may hold a secret. */
export class TargetFailure extends Error {
  /** The pause that the target asked for. The core reads this and the next. */
  readonly retryAfter: Duration | undefined;
  /** The target may have the request and still be working on it, which for a schedule is as good as a crash. */
  readonly outcomeUnknown: boolean;
  /** The request never reached the target, so sending it again repeats nothing. */
  readonly isUnsent: boolean;
  /** The connection was alive when the wait ended. */
  readonly isTimeout: boolean;

  constructor(message: string, details: Partial<Omit<TargetFailure, keyof Error>>) {
    super(message);
    this.retryAfter = details.retryAfter;
    this.outcomeUnknown = details.outcomeUnknown ?? false;
    this.isUnsent = details.isUnsent ?? false;
    this.isTimeout = details.isTimeout ?? false;
  }
}

interface TargetRequest {
  method: string;
  /** Added to the address's own. */
  query?: string;
  headers: OutgoingHttpHeaders;
  body?: Buffer | string;
  signal: AbortSignal;
}

export class Target {
  readonly #client: typeof http | typeof https;
  readonly #options: http.RequestOptions;
  /** From a login in the address. Node's own `auth` would give way to a sender's Authorization header. */
  readonly #authorization: string | undefined;

  constructor(
    private readonly url: URL,
    private readonly timeout: number,
  ) {
    this.#client = url.protocol === "https:" ? https : http;
    const { protocol, hostname, port, auth } = urlToHttpOptions(url);
    const agent = new this.#client.Agent({ keepAlive: true, timeout: IDLE_TIMEOUT });
    this.#options = { protocol, hostname, port, agent };
    this.#authorization = auth ? `Basic ${Buffer.from(auth).toString("base64")}` : undefined;
  }

  /** Resolves when the target has answered with 2xx, and rejects with a `TargetFailure` otherwise. */
  send({ method, query, headers, body, signal }: TargetRequest): Promise<void> {
    const { pathname, search } = this.url;
    const path = query ? `${pathname}${search ? `${search}&` : "?"}${query}` : pathname + search;
    if (this.#authorization) headers = { ...headers, authorization: this.#authorization };
    // Node frames a body by itself only for some methods.
    if (body?.length) headers = { ...headers, "content-length": Buffer.byteLength(body) };

    return new Promise((resolve, reject) => {
      let answer: http.IncomingMessage | undefined;
      let fault: string | undefined;
      let wasSent = false;
      let isTimeout = false;
      const request = this.#client.request({ ...this.#options, method, path, headers, signal });
      const timer = setTimeout(() => {
        isTimeout = fault === undefined;
        fault ??= `The target did not answer within ${formatDuration(this.timeout)}.`;
        request.destroy();
      }, this.timeout);

      request.on("response", (response) => {
        answer = response;
        let bytes = 0;
        response.on("data", (chunk: Buffer) => {
          bytes += chunk.length;
          if (bytes > MAX_ANSWER_BYTES) request.destroy();
        });
      });
      request.on("error", (error: NodeJS.ErrnoException) => {
        fault ??= faultText(error.code);
      });
      // The status decides, even if the rest of the answer is cut off.
      request.on("close", () => {
        clearTimeout(timer);
        const failure = answer
          ? failureOf(answer)
          : new TargetFailure(fault ?? faultText(), { outcomeUnknown: wasSent, isUnsent: !wasSent, isTimeout });
        if (failure === undefined) resolve();
        else reject(failure);
      });
      request.end(body, () => {
        wasSent = !request.destroyed && request.socket?.errored === null;
      });
    });
  }
}

function faultText(code = "unknown"): string {
  if (code === "ABORT_ERR") return "The call was cut off, because its lease ended or the service stopped.";
  return `The connection to the target failed (${code}).`;
}

function failureOf({ statusCode = 0, headers }: http.IncomingMessage): TargetFailure | undefined {
  if (statusCode >= 200 && statusCode < 300) return undefined;
  const status = `${statusCode} ${STATUS_CODES[statusCode] ?? ""}`.trim();
  const advice = statusCode >= 300 && statusCode < 400 ? " Redirects are not followed: give the final address." : "";
  return new TargetFailure(`The target answered ${status}.${advice}`, {
    retryAfter: retryAfterOf(headers["retry-after"]),
  });
}

/** Retry-After holds seconds or a date. */
function retryAfterOf(header = ""): Duration | undefined {
  const ms = /^\d{1,10}(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms > 0 ? formatDuration(Math.ceil(ms)) : undefined;
}
