// Joins two single servers that should have been one. Nothing else may be writing to the source.
import type { Item, Start } from "../backup/items.js";
import { loadItems } from "../backup/load/index.js";
import { HoldsData } from "../backup/load/lock.js";
import { readNamespace } from "../backup/read/index.js";
import { restoreItems } from "../backup/restore.js";
import { connect } from "../connect.js";
import { readLayout } from "../engine/layout.js";
import { Guard } from "../guard.js";
import { newToken } from "../lease/token.js";
import { Connection } from "../redis/connection.js";
import { layoutKey, mergeKey, readKey } from "../redis/keys.js";
import type { Session } from "../session.js";
import { copyKeys } from "./copy.js";

const PATIENTLY = { timeout: "10m" };

/**
 * Adds all that `from` holds to `to`. If it is cut off it can be called again with the same `id`, and adds nothing
 * twice. Resolves to what both had and could not be joined, which stays in `from` alone.
 */
export async function mergeServers(from: string, to: string, id: string): Promise<string[]> {
  const source = await Connection.open(from, PATIENTLY);
  let target: Connection | undefined;
  try {
    target = await Connection.open(to, PATIENTLY);
    if (await target.call("EXISTS", [mergeKey(id)])) return [];
    const keys = (await source.callBuffer("KEYS", ["*"])) as Buffer[];
    const leftBehind: string[] = [];
    for (const namespace of await namespacesIn(keys, [source, target])) {
      leftBehind.push(...(await mergeNamespace(from, to, namespace, id)));
    }
    const usersKeys = keys.filter((key) => readKey(String(key)) === undefined);
    leftBehind.push(...(await copyKeys(source, target, usersKeys, mergeKey(id))));
    return [...new Set(leftBehind)];
  } finally {
    await Promise.all([source.close(), target?.close()]);
  }
}

/** Throws before anything is written if either server has one in a format that this release cannot read. */
async function namespacesIn(keys: Buffer[], [source, target]: [Connection, Connection]): Promise<string[]> {
  const namespaces: string[] = [];
  for (const { tag = "", name } of keys.map((key) => readKey(String(key)) ?? {})) {
    if (name !== "layout") continue;
    const [theirs] = await Promise.all(
      [source, target].map(async (server) => {
        const stored = await server.call("GET", [layoutKey(tag)]);
        return stored === null ? undefined : readLayout(String(stored), tag);
      }),
    );
    // What a restore has half done is in its backup.
    if (theirs?.restoring === undefined) namespaces.push(tag);
  }
  return namespaces;
}

async function mergeNamespace(from: string, to: string, namespace: string, merge: string): Promise<string[]> {
  const open = (address: string) => connect(address, { ...PATIENTLY, namespace, allowEviction: true, onWarning() {} });
  const source = await open(from);
  let target: Guard | undefined;
  try {
    target = await open(to);
    return await copyNamespace(Guard.sessionOf(source), Guard.sessionOf(target), merge);
  } finally {
    await Promise.all([source.close(), target?.close()]);
  }
}

async function copyNamespace(source: Session, { engine }: Session, merge: string): Promise<string[]> {
  const items: AsyncGenerator<Item> = readNamespace(source);
  const start = (await items.next()).value as Start;
  // Lists are copied with the user's other keys.
  const options = { merge, lists: "keep" } as const;
  try {
    await restoreItems(engine, start, items, options);
    return [];
  } catch (error) {
    if (!(error instanceof HoldsData)) throw error;
  }
  const nothing = async (): Promise<void> => {};
  const inUse = { store: await engine.open(), token: newToken(), joins: true, enter: nothing, emptyList: nothing };
  await loadItems(inUse, start, items, options);
  return ["the audit log"];
}
