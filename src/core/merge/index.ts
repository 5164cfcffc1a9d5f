// Joins two single servers that should have been one. Nothing else may be writing to the source.
import { OnceguardError } from "../errors.js";
import { Connection } from "../redis/connection.js";
import { mergeKey, partitionPrefix, readKey } from "../redis/keys.js";
import { type Command, copyOf, inPages } from "./copy.js";

const SCRIPT = "return redis.error_reply('Servers cannot be merged yet.')";
/** The hashes that merge.lua decides on, in the order of its KEYS. */
const DECIDED = ["records", "leases", "schedules"];
/** Both count from their partition's state, so they can only go where there is none yet. */
const LOG = ["audit", "sinks"];
/** These name each other's entries, so they go together or not at all. */
const QUEUE = ["jobs", "due", "taken", "dead", "arrived"];

/** What becomes of a key: its commands, or a name for what could not be joined. */
type Outcome = Command[] | string;

/**
 * Adds all that `from` holds to `to`, in one transaction, and only once for each `id`. Resolves to what both had and
 * could not be joined, which stays in `from` alone.
 */
export async function mergeServers(from: string, to: string, id: string): Promise<string[]> {
  const source = await Connection.open(from, { timeout: "10m" });
  let target: Connection | undefined;
  try {
    target = await Connection.open(to, { timeout: "10m" });
    if (await target.call("EXISTS", [mergeKey(id)])) return [];
    const pair = { source, target };
    const keys = (await source.callBuffer("KEYS", ["*"])) as Buffer[];
    const outcomes = await Promise.all(keys.map((key) => outcomeOf(pair, key)));
    const commands = outcomes.flatMap((outcome) => (typeof outcome === "string" ? [] : outcome));
    const transaction: Command[] = [["MULTI", []], ...commands, ["SET", [mergeKey(id), ""]], ["EXEC", []]];
    const replies = await Promise.all(transaction.map(([name, args]) => pair.target.callPipelined(name, args)));
    const fault = (replies.at(-1) as unknown[]).find((reply) => reply instanceof Error);
    if (fault) throw new OnceguardError("REDIS_ERROR", fault.message);
    return [...new Set(outcomes.filter((outcome) => typeof outcome === "string"))];
  } finally {
    await Promise.all([source.close(), target?.close()]);
  }
}

interface Pair {
  source: Connection;
  target: Connection;
}

async function outcomeOf({ source, target }: Pair, key: Buffer): Promise<Outcome> {
  const ask = (command: string): Promise<unknown[]> =>
    Promise.all([source, target].map((server) => server.callPipelined(command, [key])));
  const { tag = "", name = "", queue = "" } = readKey(String(key)) ?? {};
  const prefix = partitionPrefix(tag);

  if (name === "layout") {
    const [theirs, ours] = await ask("GET");
    if (ours !== null && ours !== theirs) {
      throw new OnceguardError("UNSUPPORTED_FORMAT", `Namespace "${tag}" has other partitions in each.`);
    }
  } else if (DECIDED.includes(name)) {
    const head = [SCRIPT, DECIDED.length, ...DECIDED.map((each) => prefix + each), name];
    return inPages("EVAL", head, (await source.callPipelined("HGETALL", [key], true)) as Buffer[]);
  } else if (LOG.includes(name) && (await target.call("EXISTS", [`${prefix}leases`]))) {
    return "the audit log";
  } else if (QUEUE.includes(name)) {
    // A queue that holds nothing has one field, its state.
    const isInUse = async (server: Connection): Promise<boolean> =>
      Number(await server.call("HLEN", [`${prefix}jobs:${queue}`])) > 1 ||
      Boolean(await server.call("EXISTS", [`${prefix}arrived:${queue}`]));
    if (await isInUse(target)) return (await isInUse(source)) ? `the jobs of ${queue}` : [];
    return [["DEL", [key]], ...((await copyOf(source, key, String((await ask("TYPE"))[0]))) ?? [])];
  }

  const [type, present] = (await ask("TYPE")).map(String) as [string, string];
  if (type === "none") return [];
  const fits = present === "none" || (present === type && type !== "stream");
  return (fits && (await copyOf(source, key, type))) || `the key ${key}`;
}
