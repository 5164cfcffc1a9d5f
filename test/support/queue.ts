import { expect } from "vitest";
import type { Depth } from "../../src/index.js";
import type { TestRedis } from "./redis.js";

/** Like `expect.poll`, with patience for a loaded machine. */
export const soon = <T>(read: () => T) => expect.poll(read, { timeout: 15_000, interval: 10 });

export const depthOf = (figures: Partial<Depth> = {}) => ({
  waiting: 0,
  inFlight: 0,
  retrying: 0,
  dead: 0,
  ...figures,
});

export const numbered = (count: number) => Array.from({ length: count }, (_, index) => String(index));

/** What the namespace's queues still store, apart from the state that each keeps for good. */
export async function leftovers({ client }: TestRedis, namespace: string) {
  const found: string[] = [];
  for (const key of await client.keys(`onceguard:{${namespace}:*`)) {
    if (/}:(due|taken|dead|arrived):/.test(key)) found.push(key);
    if (key.endsWith("}:leases")) found.push(...(await client.hkeys(key)).filter((field) => field.includes(":")));
    if (key.includes("}:jobs:")) {
      found.push(...(await client.hkeys(key)).filter((field) => field !== ""));
      const bytes = (await client.hgetBuffer(key, ""))?.readDoubleLE(88);
      if (bytes) found.push(`${bytes} bytes`);
    }
  }
  return found;
}
