// Copies keys by their content, since Redis and Valkey cannot read each other's newer dumps.
import type { Argument, Connection } from "../redis/connection.js";

export type Command = [name: string, args: Argument[]];

/** Even, so that no pair is cut in two. */
const PAGE = 1000;

export function inPages(name: string, head: Argument[], values: Argument[]): Command[] {
  const count = Math.ceil(values.length / PAGE);
  return Array.from({ length: count }, (_, page) => [name, [...head, ...values.slice(page * PAGE, (page + 1) * PAGE)]]);
}

/** The commands that add a key's content to what another server has under that name, or none for an unknown type. */
export async function copyOf(source: Connection, key: Buffer, type: string): Promise<Command[] | undefined> {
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
