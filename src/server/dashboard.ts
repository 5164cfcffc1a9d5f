// The dashboard's files and its sign-in link. The files hold no data, so they need no token: the page gets everything
// from /v1 with a bearer header. There is no cookie, and so nothing that a browser would send on another site's behalf.
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import type { FastifyInstance } from "fastify";
import { bodyOf } from "./bodies.js";
import type { Context } from "./context.js";
import { Refusal } from "./problem.js";
import { isSameSecret } from "./secrets.js";

export const SIGN_IN_MINUTES = 15;

const FILES = [
  ["/", "index.html", "text/html"],
  ["/dashboard/main.js", "main.js", "text/javascript"],
  ["/dashboard/main.css", "main.css", "text/css"],
  ["/dashboard/icon.svg", "icon.svg", "image/svg+xml"],
] as const;

const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
    ...["base-uri", "form-action", "frame-ancestors", "trusted-types"].map((name) => `${name} 'none'`),
    "require-trusted-types-for 'script'",
  ].join("; "),
  "x-frame-options": "DENY",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "cache-control": "no-store",
};

/** A link ends up in logs and in the browser's history, so it carries a code that soon becomes worthless. */
export class SignInCode {
  #code: string | undefined;
  #deadline = 0;

  /** Makes a link that works once. It replaces any earlier one. */
  link(serviceUrl: string): string {
    this.#code = randomBytes(24).toString("base64url");
    this.#deadline = Date.now() + SIGN_IN_MINUTES * 60_000;
    const url = new URL(`/#code=${this.#code}`, serviceUrl);
    // "Every address" is nowhere that a browser can go.
    if (url.hostname === "0.0.0.0" || url.hostname === "[::]") url.hostname = "localhost";
    return url.href;
  }

  redeem(given: string): boolean {
    if (this.#code === undefined || Date.now() > this.#deadline || !isSameSecret(given, this.#code)) return false;
    this.#code = undefined;
    return true;
  }
}

/** What answers at `/`. It has a scope of its own, outside the API's token check. */
export function registerDashboard(app: FastifyInstance, { token, signIn, log }: Context): void {
  const hidden = { schema: { hide: true } };
  app.addHook("onRequest", async (_, reply) => void reply.headers(HEADERS));

  for (const [path, name, type] of FILES) {
    let file: Awaited<ReturnType<typeof load>> | undefined;
    app.get(path, hidden, async ({ headers }, reply) => {
      file ??= await load(name);
      reply.type(`${type}; charset=utf-8`).header("vary", "accept-encoding");
      if (!headers["accept-encoding"]?.includes("gzip")) return file.plain;
      reply.header("content-encoding", "gzip");
      return file.packed;
    });
  }

  app.post("/dashboard/sign-in", { ...hidden, bodyLimit: 256 }, async (request) => {
    if (!signIn.redeem(String(bodyOf(request)))) {
      throw new Refusal(
        401,
        "UNAUTHORIZED",
        "This sign-in link has been used or has expired. Paste the token instead.",
      );
    }
    log.info({ address: request.ip }, "The sign-in link was used.");
    return { token };
  });
}

async function load(name: string): Promise<{ plain: Buffer; packed: Buffer }> {
  const root = dirname(createRequire(__filename).resolve("onceguard/package.json"));
  const plain = await readFile(join(root, "dist/dashboard", name));
  return { plain, packed: gzipSync(plain) };
}
