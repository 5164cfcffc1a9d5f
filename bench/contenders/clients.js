import { connectWith } from "../harness/builds.js";

let namespaces = 0;

/** Returns a function that gives a guard on a new namespace, and closes the one before: each turn has an empty server. */
export function freshGuards({ url, build }) {
  let guard;
  return async () => {
    await guard?.close();
    guard = await connectWith(build, url, { namespace: `${build.namespace}${++namespaces}`, onWarning: () => {} });
    await guard.once.inspect("opens the namespace");
    return guard;
  };
}

/** Returns a function that gives one and the same guard, as the peers keep their client, once it has seen the emptied server. */
export async function guardOn({ url, build }) {
  const guard = await connectWith(build, url, { onWarning: () => {} });
  return async () => {
    await guard.lock("opens the namespace", () => {});
    return guard;
  };
}

/** node-redis at its fastest: its default time-out costs a timer for each command. */
export async function nodeRedis(url) {
  const { createClient } = await import("redis");
  return createClient({ url, RESP: 2, commandOptions: { timeout: undefined } }).connect();
}

/** Distinct keys of 12 characters, or with `stem` longer ones. */
export const keyOf = (index, stem = "k") => `${stem}${10_000_000_000 + index}`;

/** An object whose JSON has this many bytes. */
export const resultOf = (bytes) => ({ id: 1, text: "x".repeat(bytes - 18) });
