// Invariant: every folder that a user's environments name leads to one server's files. The first to be used keeps them,
// and the home links to it. Release 0.1.0 could start a server in each, so any other that turns up is merged in.
import { randomUUID } from "node:crypto";
import {
  closeSync,
  existsSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, mergeServers, messageOf } from "../core/index.js";
import { notePrivateServerInUse } from "./advice.js";
import { tryLock } from "./file-lock.js";
import { homeFolders, makeFolder, serverFolder, unavailable, unusableFolder } from "./home.js";
import { makeRoomFor, setLimit } from "./limits.js";
import { findServerProgram } from "./program.js";
import { startLocalRedis, stopLocalRedis } from "./server.js";

/** A server's files lie in a folder of the first name while they are merged, and are then kept under the second. */
const MERGING = "merging-";
const MERGED = "merged-";

/**
 * The address of the user's private server, which is started unless it is running. `maxMemory` is a new limit, in
 * bytes.
 */
export async function openLocalRedis(tell: (message: string) => void, maxMemory?: number): Promise<string> {
  refuseOtherHistory();
  const [home, ...others] = homeFolders();
  if (!existsSync(serverFolder(home))) placeServer(home, others);
  const address = await startLocalRedis(home);
  notePrivateServerInUse();
  if (maxMemory !== undefined) await setLimit(serverFolder(home), maxMemory);
  for (const other of others) {
    if (isApart(other, home) || unfinished(other)) await mergeIn(other, home, tell);
  }
  return address;
}

/** Throws if the private server could not be started, and changes nothing. */
export function checkLocalRedis(): void {
  refuseOtherHistory();
  const folders = homeFolders().map(serverFolder);
  findServerProgram(folders.find((folder) => existsSync(folder)) ?? (folders[0] as string));
}

/** Going on without files that the user has had would run finished work again. */
function refuseOtherHistory(): void {
  const unusable = unusableFolder();
  if (unusable !== undefined) {
    const advice = "Set ONCEGUARD_HOME to that folder to use it all the same, or to another.";
    throw unavailable(`The private server's folder, ${unusable}, is another user's or cannot be written. ${advice}`);
  }
  const path = serverFolder(homeFolders()[0]);
  const target = linkTarget(path);
  if (target !== undefined && !existsSync(path)) {
    throw unavailable(
      `The private server's files were in ${target}, which is gone. Bring it back, or delete ${path} to start afresh.`,
    );
  }
}

/** Stops the user's private server, and any that is not yet merged with it. Returns whether one was running. */
export async function closeLocalRedis(): Promise<boolean> {
  let wasRunning = false;
  for (const home of homeFolders()) if (await stopLocalRedis(home)) wasRunning = true;
  return wasRunning;
}

function placeServer(home: string, others: string[]): void {
  const isTemporary = (folder: string): boolean => ["/tmp", tmpdir()].some((each) => folder.startsWith(`${each}/`));
  const chosen =
    others.findLast((other) => existsSync(serverFolder(other))) ??
    // One call with HOME=/tmp must not put the user's history where a reboot clears it.
    others.findLast((other) => !isTemporary(other) || isTemporary(home));
  makeFolder(home);
  if (chosen === undefined) return;
  makeFolder(serverFolder(chosen));
  link(serverFolder(home), serverFolder(chosen));
}

function isApart(other: string, home: string): boolean {
  const [theirs, ours] = [other, home].map((each) => statSync(serverFolder(each), { throwIfNoEntry: false }));
  return theirs !== undefined && (theirs.dev !== ours?.dev || theirs.ino !== ours.ino);
}

function unfinished(other: string): string | undefined {
  return existsSync(other) ? readdirSync(other).find((name) => name.startsWith(MERGING)) : undefined;
}

/** Each step can be repeated, so the next command finishes a merge that was cut off. */
async function mergeIn(other: string, home: string, tell: (message: string) => void): Promise<void> {
  let lock: number | undefined;
  for (const path = join(other, "merge.lock"); lock === undefined; await sleep(20)) lock = tryLock(path);
  try {
    while (unfinished(other) || isApart(other, home)) {
      const id = unfinished(other)?.slice(MERGING.length) ?? randomUUID();
      const aside = join(other, MERGING + id);
      makeFolder(aside);
      // Moved first, so that the commands of the earlier release cannot start it again.
      if (!existsSync(serverFolder(aside))) renameSync(serverFolder(other), serverFolder(aside));
      const leftBehind = await mergeFrom(other, aside, home, id);
      // Those commands now reach the one server, which has their leases.
      link(serverFolder(other), realpathSync(serverFolder(home)));
      const kept = join(other, MERGED + id);
      renameSync(aside, kept);
      const rest = leftBehind.length > 0 ? ` It alone has its part of ${leftBehind.join(", ")}.` : "";
      tell(`Merged a second private server into yours. To open it as it was, set ONCEGUARD_HOME=${kept}.${rest}`);
    }
  } finally {
    closeSync(lock);
  }
}

async function mergeFrom(other: string, aside: string, home: string, id: string): Promise<string[]> {
  // A restart drops the clients that could still write to it.
  await stopLocalRedis(aside);
  const merge = async (): Promise<string[]> => {
    const [source, target] = [await startLocalRedis(aside), await startLocalRedis(home)];
    await makeRoomFor(serverFolder(aside), serverFolder(home));
    return mergeServers(source, target, id);
  };
  try {
    return await merge().finally(() => stopLocalRedis(aside));
  } catch (cause) {
    // Nothing was written, and another try would be refused too, so the files go back to where the user knows them.
    const isRefused = hasCode(cause, "UNSUPPORTED_FORMAT") && !existsSync(serverFolder(other));
    if (isRefused) {
      renameSync(serverFolder(aside), serverFolder(other));
      rmSync(aside, { recursive: true });
    }
    const advice = "Set ONCEGUARD_HOME to the one to use, or move the first away.";
    const from = isRefused ? other : aside;
    throw unavailable(`Cannot merge the private server of ${from} into that of ${home}. ${messageOf(cause)} ${advice}`);
  }
}

/** Does nothing if another command was first. */
function link(path: string, target: string): void {
  try {
    symlinkSync(target, path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}
