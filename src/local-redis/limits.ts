// Bounds on the private server's memory and on its append-only file. The memory limit is kept in a file beside the data,
// because the command that next starts the server may come from cron, with none of the user's variables.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { totalmem } from "node:os";
import { join } from "node:path";
import { unavailable } from "./home.js";
import { ask, socketPath } from "./socket.js";

const LIMIT_FILE = "redis.maxmemory";
const MB = 1024 * 1024;
const DEFAULT_LIMIT = 1024 * MB;
/** Below this, the server's own needs leave no room for data. */
export const LEAST_LIMIT: number = 8 * MB;
const REWRITE_FROM = 16 * MB;

/** A server that has never had a limit starts without one, since only loading its data shows how much it needs. */
export function limitSettings(folder: string): Record<string, string> {
  return {
    maxmemory: String(savedLimit(folder) ?? 0),
    "maxmemory-policy": "noeviction",
    "auto-aof-rewrite-percentage": "100",
    "auto-aof-rewrite-min-size": String(REWRITE_FROM),
  };
}

/** Gives a running server a limit if it has none, as when an earlier release started it. */
export async function ensureLimit(folder: string): Promise<void> {
  const figure = await info(folder, "memory");
  if (figure("maxmemory") !== 0) return;
  const usual = Math.min(DEFAULT_LIMIT, Math.floor(totalmem() / 4));
  await setLimit(folder, savedLimit(folder) ?? Math.max(usual, 2 * figure("used_memory")));
}

/** Raises the limit of the server in `folder`, if need be, so that it can take in the data of the one in `other`. */
export async function makeRoomFor(other: string, folder: string): Promise<void> {
  const [theirs, ours] = await Promise.all([info(other, "memory"), info(folder, "memory")]);
  const needed = 2 * (theirs("used_memory") + ours("used_memory"));
  if (needed > ours("maxmemory")) await setLimit(folder, needed);
}

/** For the running server, and for every later start. */
export async function setLimit(folder: string, bytes: number): Promise<void> {
  const draft = join(folder, `${LIMIT_FILE}.${process.pid}`);
  writeFileSync(draft, `${bytes}\n`, { mode: 0o600 });
  renameSync(draft, join(folder, LIMIT_FILE));
  const reply = await ask(socketPath(folder), `CONFIG SET maxmemory ${bytes}`);
  if (reply.startsWith("-")) throw unavailable(`The private server refused its memory limit: ${reply.slice(1).trim()}`);
}

/** Redis 6 waits for the file to double from its size at the start, which a server that restarts often never sees. */
export async function compactAfterStart(folder: string): Promise<void> {
  const [memory, files] = await Promise.all([info(folder, "memory"), info(folder, "persistence")]);
  const isBloated = files("aof_current_size") > Math.max(REWRITE_FROM, 2 * memory("used_memory"));
  if (isBloated) await ask(socketPath(folder), "BGREWRITEAOF");
}

function savedLimit(folder: string): number | undefined {
  const path = join(folder, LIMIT_FILE);
  const bytes = existsSync(path) ? Number(readFileSync(path, "utf8")) : 0;
  return Number.isSafeInteger(bytes) && bytes > 0 ? bytes : undefined;
}

/** A figure is NaN if the server did not give it. */
async function info(folder: string, section: string): Promise<(name: string) => number> {
  const text = await ask(socketPath(folder), `INFO ${section}`);
  return (name) => Number(new RegExp(`^${name}:(\\d+)`, "m").exec(text)?.[1]);
}
