// Copies the user's own keys by their content, since Redis and Valkey cannot read each other's newer dumps.
import { OnceguardError } from "../errors.js";
import type { Argument, Connection } from "../redis/connection.js";

type Command = [name: string, args: Argument[]];

/** Even, so that no pair is cut in two. */
const PAGE = 1000;

/** Copies in one transaction, which also sets the key `mark`. Resolves to names for the keys that do not fit. */
export async function copyKeys(
  source: Connection,
  target: Connection,
  keys: Buffer[],
  mark: string,
): Promise<string[]> {
  const copies = await Promise.all(
    keys.map(async (key) => {
      const [type, present] = await Promise.all([source, target].map((server) => server.callPipelined("TYPE", [key])));
      if (type === "none") return [];
      const fits = present === "none" || (present === type && type !== "stream");
      return fits ? copyOf(source, key, String(type)) : undefined;
    }),
  );
  const commands = copies.flatMap((copy) => copy ?? []);
  const transaction: Command[] = [["MULTI", []], ...commands, ["SET", [mark, ""]], ["EXEC", []]];
  const replies = await Promise.all(transaction.map(([name, args]) => target.callPipelined(name, args)));
  const fault = (replies.at(-1) as unknown[]).find((reply) => reply instanceof Error);
  if (fault) throw new OnceguardError("REDIS_ERROR", fault.message);
  return keys.filter((_, index) => copies[index] === undefined).map((key) => `the key ${key}`);
}

function inPages(name: string, head: Argument[], values: Argument[]): Command[] {
  const count = Math.ceil(values.length / PAGE);
  return Array.from({ length: count }, (_, page) => [name, [...head, ...values.slice(page * PAGE, (page + 1) * PAGE)]]);
}

/** The commands that add a key's content to what another server has under that name, or none for an unknown type. */
async function copyOf(source: Connection, key: Buffer, type: string): Promise<Command[] | undefined> {
  const read = <T = Buffer[]>(name: string, ...args: Argument[]): Promise<T> =>
    source.callPipelined(name, [key, ...args], true) as Promise<T>;
  const pairs = (flat: Buffer[]): [Buffer, Buffer][] =>
    flat.flatMap((first, index) => (index % 2 === 0 ? [[first, flat[index + 1] as Buffer]] : []));

  switch (type) {
    case "string": {
      const [value, life] = await Promise.all([read<Buffer | null>("GET"), read<number>("PTTL")]);
      return value === null ? [] : [["SET", [key, value, "NX", ...(life >= 0 ? ["PX", life + 1] : [])]]];
    }
    case "list":
      return inPages("RPUSH", [key], await read("LRANGE", 0, -1));
    case "set":
      return inPages("SADD", [key], await read("SMEMBERS"));
    case "zset": {
      const scored = pairs(await read("ZRANGE", 0, -1, "WITHSCORES")).flatMap(([member, score]) => [score, member]);
      return inPages("ZADD", [key, "NX"], scored);
    }
    case "hash":
      return pairs(await read("HGETALL")).map((pair) => ["HSETNX", [key, ...pair]]);
    case "stream":
      return (await read<[Buffer, Buffer[]][]>("XRANGE", "-", "+")).map(([id, fields]) => [
        "XADD",
        [key, id, ...fields],
      ]);
    default:
      return undefined;
  }
}
