// The one credential of the API.
import { randomBytes } from "node:crypto";
import { existsSync, linkSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import type { onRequestHookHandler } from "fastify";
import { invalid, isPlaceholder, messageOf, UNFILLED } from "../core/index.js";
import { homeFile, homeFolder, makeFolder } from "../local-redis/index.js";
import { Refusal } from "./problem.js";
import { isSameSecret } from "./secrets.js";
import { checkWritable } from "./writable.js";

declare module "fastify" {
  interface FastifyRequest {
    hasToken: boolean;
  }
}

const MIN_LENGTH = 16;

interface Token {
  value: string;
  /** Where it is kept, unless it came from ONCEGUARD_TOKEN. */
  file?: string;
}

/** ONCEGUARD_TOKEN, or else the token in this machine's home folder, which is made on first use. */
export function loadToken(): Token {
  const token = existingToken();
  if (token !== undefined) return token;
  create(tokenFile());
  return existingToken() as Token;
}

/** Throws what `loadToken` would, and makes no token. */
export function checkToken(): void {
  if (existingToken() !== undefined) return;
  try {
    checkWritable(tokenFile());
  } catch (error) {
    throw cannotKeep(error);
  }
}

function tokenFile(): string {
  return homeFile("token");
}

function cannotKeep(error: unknown): Error {
  return invalid(`Cannot keep a token in ${tokenFile()} (${messageOf(error)}). Set ONCEGUARD_TOKEN instead.`);
}

function existingToken(): Token | undefined {
  const given = process.env.ONCEGUARD_TOKEN;
  if (given) return { value: checked(given, "ONCEGUARD_TOKEN") };

  const file = tokenFile();
  if (!existsSync(file)) return undefined;
  if (process.platform !== "win32" && (statSync(file).mode & 0o077) !== 0) {
    throw invalid(`Other users can read or change ${file}. Delete it to get a new token, or run chmod 600 on it.`);
  }
  return { value: checked(readFileSync(file, "utf8"), `The token in ${file}`), file };
}

/** A link appears whole or not at all, so copies that start together agree on one token. */
function create(file: string): void {
  makeFolder(homeFolder());
  const draft = `${file}.${randomBytes(6).toString("hex")}`;
  try {
    writeFileSync(draft, `${randomBytes(32).toString("base64url")}\n`, { mode: 0o600, flag: "wx" });
    linkSync(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw cannotKeep(error);
  } finally {
    rmSync(draft, { force: true });
  }
}

function checked(text: string, what: string): string {
  const token = text.trim();
  if (isPlaceholder(token)) throw invalid(`${what} ${UNFILLED}.`);
  if (token.length >= MIN_LENGTH && /^[!-~]+$/.test(token)) return token;
  throw invalid(`${what} must have ${MIN_LENGTH} or more ASCII characters and no spaces. Try: openssl rand -hex 32`);
}

/** Refuses a request before its body is read. */
export function requireToken(token: string): onRequestHookHandler {
  return (request, reply, done) => {
    const { authorization = "" } = request.headers;
    const isBearer = authorization.slice(0, 7).toLowerCase() === "bearer ";
    request.hasToken = isBearer && isSameSecret(authorization.slice(7).trimStart(), token);
    if (request.hasToken) return done();
    reply.header("www-authenticate", 'Bearer realm="onceguard"');
    const detail = isBearer ? "This is not the service's token." : "Send the token as Authorization: Bearer TOKEN.";
    done(new Refusal(401, "UNAUTHORIZED", detail));
  };
}
