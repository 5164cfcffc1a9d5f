import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { useRedis } from "../support/guard.js";

const redis = useRedis();
const MIB = 1024 * 1024;

/** What the scripts of `action` allocate, with Lua's collector held off. */
async function withLuaMemory<T>(action: () => Promise<T>) {
  const { client } = redis.server;
  await client.eval("collectgarbage() collectgarbage('stop')", 0);
  const result = await action();
  return { result, bytes: Number(await client.eval("return collectgarbage('count')", 0)) * 1024 };
}

test.each([
  ["right", 0],
  ["right", 36],
  ["left", 36],
  ["right", 500],
] as const)(
  "a take from the %s reads none of the large values behind its own (%i small first)",
  async (side, small) => {
    const list = (await redis.open()).list(redis.namespace());
    const values = Array.from({ length: small + 24 }, (_, index) => String(index).padEnd(index < small ? 0 : MIB + 1));
    await list.push(values, { side: side === "left" ? "right" : "left" });

    const { result: taken, bytes } = await withLuaMemory(() => list.take({ side, max: 1000 }));
    expect(bytes).toBeLessThan(3 * MIB);
    const rest = await list.pop({ side, max: 1000 });
    expect(taken).toHaveLength(small + 1);
    expect([...taken.map(({ value }) => value), ...rest].map(Number)).toEqual(values.map(Number));
  },
);

test.each(["left", "right"] as const)("takes of any size from the %s keep the order", async (side) => {
  const list = (await redis.open()).list(redis.namespace());
  const sizes = [1, 9, 10, 15, 16, 17, 32, 33, 101];
  const values = Array.from({ length: 250 }, (_, index) => String(index));
  await list.push(values, { side: side === "left" ? "right" : "left" });
  for (const max of [...sizes, 1000]) {
    const taken = await list.take({ side, max });
    expect(taken.map(({ value }) => value)).toEqual(values.splice(0, max));
    await Promise.all(taken.map(({ token }) => list.complete(token)));
  }
  expect(await list.depth()).toMatchObject({ waiting: 0, inFlight: 0 });
});

test("the large values of crashed takers are recovered a few at a time", async () => {
  const list = (await redis.open()).list(redis.namespace());
  const values = Array.from({ length: 12 }, (_, index) => String(index).padEnd(MIB + 1));
  await list.push(values);
  const takeAll = async () => {
    const taken = [];
    for (const _ of values) taken.push(...(await list.take({ lease: "1m" })));
    return taken;
  };
  const crashed = await takeAll();
  await Promise.all(crashed.map(({ token }) => list.renew(token, { lease: "100ms" })));
  await sleep(105);

  const { result: first, bytes } = await withLuaMemory(() => list.take({ lease: "1m" }));
  expect(bytes).toBeLessThan(3 * MIB);
  const recovered = [...first, ...(await takeAll())].map(({ value }) => Number(value));
  expect(recovered.sort((a, b) => a - b)).toEqual(values.map(Number));
});
