import { expect, test } from "vitest";
import type { List, TakenValue, TakeOptions } from "../../src/index.js";
import { collect, useRedis } from "../support/guard.js";
import { depthOf, leftovers, numbered, soon } from "../support/queue.js";

const redis = useRedis();
const LOST = { code: "LEASE_LOST" };

async function listOf(values: string[]) {
  const guard = await redis.open();
  const list = guard.list(redis.namespace());
  await list.push(values);
  return { guard, list };
}

const takeOne = async (list: List, options?: TakeOptions) => (await list.take(options))[0] as TakenValue;

test("a replaced owner can neither renew, complete nor release", async () => {
  const { guard, list } = await listOf(["a"]);
  const first = await takeOne(list, { lease: "1h" });
  await list.renew(first.token, { lease: "100ms" });
  const second = await takeOne(list, { wait: "10s" });
  expect(second).toMatchObject({ value: "a", attempt: 2 });
  expect(second.fence).toBeGreaterThan(first.fence);
  await expect(list.renew(first.token)).rejects.toMatchObject(LOST);
  await expect(list.complete(first.token)).rejects.toMatchObject(LOST);
  await expect(list.release(first.token)).rejects.toMatchObject(LOST);
  expect(JSON.stringify(await collect(guard.leases()))).not.toContain(second.token.slice(0, 16));
  await list.complete(second.token);
  expect(await collect(guard.audit.read({ outcome: "recovered" }))).toHaveLength(1);
  expect(await leftovers(redis.server, redis.namespace())).toEqual([]);
});

test("each value of a take has its own lease, and crashes end in dead letters", async () => {
  const { list } = await listOf(["kept", "crashed"]);
  const [kept, crashed] = (await list.take({ max: 5, maxAttempts: 1 })) as [TakenValue, TakenValue];
  await list.renew(crashed.token, { lease: "100ms" });
  await soon(() => list.take().then(() => list.depth())).toEqual(depthOf({ inFlight: 1, dead: 1 }));
  expect((await list.deadLetters.list()).letters).toMatchObject([
    { value: "crashed", error: expect.stringContaining("lease ran out") },
  ]);
  await expect(list.complete(kept.token)).resolves.toEqual({ status: "completed" });
});

test("every step can be repeated", async () => {
  const { list } = await listOf(["a", "b", "c"]);
  const options = { max: 2, token: "a token of the caller's own" };
  const [a, b] = (await list.take(options)) as [TakenValue, TakenValue];
  expect(await list.take(options)).toEqual([a, b]);
  for (const _ of [1, 2]) {
    expect(await list.complete(a.token)).toEqual({ status: "completed" });
    expect(await list.release(b.token, { retryAfter: "1h" })).toEqual({ status: "failed" });
  }
  await expect(list.complete(b.token)).rejects.toMatchObject(LOST);
  expect(await list.depth()).toEqual(depthOf({ waiting: 1, retrying: 1 }));
});

test("a waiting take ends at its time or its signal", async () => {
  const { list } = await listOf([]);
  expect(await list.take({ wait: "20ms" })).toEqual([]);
  await expect(list.take({ wait: "1h", signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
    name: "TimeoutError",
  });
});

test("dead letters are paged, requeued and discarded", async () => {
  const { list } = await listOf(numbered(250));
  const taken = await list.take({ max: 250 });
  await Promise.all(taken.map(({ token }) => list.release(token, { deadLetter: true, error: "e".repeat(5000) })));

  const first = await list.deadLetters.list({ limit: 200 });
  const second = await list.deadLetters.list({ after: first.cursor });
  expect([...first.letters, ...second.letters].map(({ value }) => value)).toEqual(numbered(250));
  expect(second.cursor).toBeUndefined();
  expect(first.letters[0]?.error).toHaveLength(1000);

  const ids = second.letters.map(({ id }) => id);
  expect(await list.deadLetters.discard([...ids, "unknown", ""])).toEqual({ count: 50 });
  expect(await list.deadLetters.requeue(ids)).toEqual({ count: 0 });
  expect(await list.deadLetters.requeue("all")).toEqual({ count: 200 });
  expect(await list.pop({ max: 250 })).toEqual(numbered(200));
  expect(await leftovers(redis.server, redis.namespace())).toEqual([]);
});

test("a take ends after about 1 MiB, also where large values follow small ones", async () => {
  const list = (await redis.open()).list(redis.namespace());
  const values = numbered(60).map((number, index) => (index < 36 ? number : number.padEnd(400_000)));
  await list.push(values);
  const taken = (await list.take({ max: 100 })).map(({ value }) => value);
  expect(taken).toHaveLength(39);
  expect([...taken, ...(await list.pop({ max: 100 }))].map(Number)).toEqual(values.map(Number));
});

test("simultaneous takes all get a value, though they are too large for one script call", async () => {
  const list = (await redis.open()).list(redis.namespace());
  await list.push(numbered(30).map((number) => number.padEnd(400_000)));
  const takes = await Promise.all(numbered(30).map(() => list.take()));
  expect(new Set(takes.flat().map(({ value }) => value.trim()))).toEqual(new Set(numbered(30)));
});

test("a take too large to recover in one script call comes back whole", async () => {
  const list = (await redis.open()).list(redis.namespace());
  await list.push(numbered(700));
  expect(await list.take({ max: 700, lease: "1500ms" })).toHaveLength(700);
  const seen: string[] = [];
  await list.consume((value, { attempt }) => seen.push(attempt === 2 ? value : "wrong attempt"), {
    concurrency: 64,
    pollInterval: "10s",
  });
  await soon(() => seen.toSorted()).toEqual(numbered(700).toSorted());
});

test.each(["requeue", "discard"])(
  "%s of all that a page stood for spares the letters that died later",
  async (verb) => {
    const list = (await redis.open()).list(redis.namespace());
    async function bury(values: string[]) {
      await list.push(values);
      for (const { token } of await list.take({ max: 10 })) await list.release(token, { deadLetter: true });
    }
    await bury(["shown", "on the next page"]);
    const { asOf } = await list.deadLetters.list({ limit: 1 });
    await bury(["later"]);
    expect(await list.deadLetters[verb]("all", { asOf })).toEqual({ count: 2 });
    const { letters } = await list.deadLetters.list();
    expect(letters).toMatchObject([{ value: "later" }]);
    await expect(list.deadLetters[verb]([letters[0].id], { asOf })).rejects.toThrow(/goes with "all"/);
  },
);
