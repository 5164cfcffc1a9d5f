// Invariant: a server runs on a folder only while it holds that folder's file lock, which it inherits from the command
// that started it. Two servers therefore never share an append-only file, and whoever gets the lock knows that any
// socket or pid file in the folder is stale.
import { type ChildProcess, spawn } from "node:child_process";
import {
  chmodSync,
  closeSync,
  existsSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { withoutInherited } from "./descriptors.js";
import { tryLock } from "./file-lock.js";
import { homeFolder, makeFolder, serverFolder, unavailable } from "./home.js";
import { compactAfterStart, ensureLimit, limitSettings } from "./limits.js";
import { findServerProgram, rememberProgram } from "./program.js";
import { ask, isListening, SOCKET_NAME, socketPath } from "./socket.js";

const LOCK = "redis.lock";
const LOG = "redis.log";
const MAX_LOG_BYTES = 1024 * 1024;
const PID = "redis.pid";
/**
 * Made by a start and removed by a stop. No server is launched without it, which tells one that died from one that was
 * stopped.
 */
const WANTED = "redis.wanted";
/** How long a server may hold the lock without answering. Loading its data counts as an answer. */
const PATIENCE_MS = 20_000;
const POLL_MS = 20;
const KEEP_MS = 500;

/** Paths are relative to the server's folder, whose own path may be too long for a socket. */
const SETTINGS = {
  port: "0",
  unixsocket: SOCKET_NAME,
  unixsocketperm: "600",
  pidfile: PID,
  appendonly: "yes",
  appendfsync: "always",
  // Redis and Valkey cannot read each other's newer snapshots, but both read plain commands.
  "aof-use-rdb-preamble": "no",
  save: "",
};

/** The address of the home's private server, which is started unless it is running. */
export async function startLocalRedis(home: string): Promise<string> {
  const folder = serverFolder(home);
  makeFolder(folder);
  const socket = socketPath(folder);
  let ours: ChildProcess | undefined;

  for (let deadline = performance.now() + PATIENCE_MS; performance.now() < deadline; await sleep(POLL_MS)) {
    const reply = await ask(socket, "PING");
    if (reply.startsWith("-LOADING")) deadline = performance.now() + PATIENCE_MS;
    else if (reply) {
      await ensureLimit(folder);
      if (ours) await compactAfterStart(folder);
      return `!${socket}`;
    } else if (!ours) {
      writeFileSync(join(folder, WANTED), "");
      ours = launchIfFree(folder);
    } else if (ours.exitCode !== null || ours.signalCode !== null) {
      const lastLines = readFileSync(join(folder, LOG), "utf8").trimEnd().split("\n").slice(-4).join("\n");
      throw unavailable(`The private server did not start. The end of ${join(folder, LOG)}:\n${lastLines}`);
    }
  }
  throw unresponsive(folder);
}

/**
 * Starts the server again whenever it is found dead, for as long as this process lives. It keeps no process alive, and
 * reports nothing: while the server stays away, its clients say so.
 */
export function keepLocalRedis(home: string = homeFolder()): void {
  const folder = serverFolder(home);
  const revive = async (): Promise<void> => {
    if (existsSync(join(folder, WANTED)) && !(await isListening(socketPath(folder)))) launchIfFree(folder);
  };
  const timer = setTimeout(async () => {
    await revive().catch(() => {});
    timer.refresh();
  }, KEEP_MS).unref();
}

/** Stops the home's private server and waits for its end. Returns whether one was running. */
export async function stopLocalRedis(home: string): Promise<boolean> {
  const folder = serverFolder(home);
  if (!existsSync(folder)) return false;
  let wasRunning = false;

  for (const deadline = performance.now() + PATIENCE_MS; performance.now() < deadline; await sleep(POLL_MS)) {
    rmSync(join(folder, WANTED), { force: true });
    const lock = tryLock(join(folder, LOCK));
    if (lock !== undefined) {
      closeSync(lock);
      return wasRunning;
    }
    wasRunning = true;
    await ask(socketPath(folder), "SHUTDOWN");
  }
  throw unresponsive(folder);
}

function launchIfFree(folder: string): ChildProcess | undefined {
  const lock = tryLock(join(folder, LOCK));
  if (lock === undefined) return undefined;
  let log: number | undefined;
  try {
    // Asked under the lock: a stop that has removed the file has either returned, or will find the lock taken.
    if (!existsSync(join(folder, WANTED))) return undefined;
    const program = findServerProgram(folder);
    rememberProgram(folder, program);
    chmodSync(folder, 0o700);
    for (const stale of [SOCKET_NAME, PID]) rmSync(join(folder, stale), { force: true });
    log = openLog(join(folder, LOG));
    const server = spawn(
      program,
      Object.entries({ ...SETTINGS, ...limitSettings(folder) }).flatMap(([name, value]) => [`--${name}`, value]),
      // The server outlives this command, and should not keep the secrets in its environment.
      {
        cwd: folder,
        detached: true,
        stdio: withoutInherited(["ignore", log, log, lock], log),
        env: { PATH: process.env.PATH },
      },
    );
    // A failure to spawn also sets exitCode, which the caller watches.
    server.on("error", () => {}).unref();
    return server;
  } finally {
    closeSync(lock);
    if (log !== undefined) closeSync(log);
  }
}

/** Keeps the last words of a server that died. One that cannot start is launched again and again, hence the limit. */
function openLog(path: string): number {
  if (existsSync(path) && statSync(path).size > MAX_LOG_BYTES) renameSync(path, `${path}.old`);
  return openSync(path, "a", 0o600);
}

function unresponsive(folder: string): Error {
  return unavailable(
    `The private server is running but does not answer. End the process named in ${join(folder, PID)} and try again; no data is lost.`,
  );
}
