import { expect, test } from "vitest";
import type { GatherClaim } from "../../src/index.js";
import { useRedis } from "../support/guard.js";
import { depthOf, leftovers, numbered, soon } from "../support/queue.js";

const redis = useRedis();
const openGather = async () => (await redis.open()).gather<string>("chat");
const QUICK = { quiet: "50ms", backoff: "0s" };
const tokenOf = (claim: GatherClaim) => (claim.status === "batch" ? claim.token : "");

test("the latest caller gets the batch, and the others were merged", async () => {
  const gather = await openGather();
  const outcomes = ["hi", "one", "question"].map((text) => gather.join("ann", text, ({ values }) => values, QUICK));
  expect(await Promise.all(outcomes)).toEqual([
    { status: "merged" },
    { status: "merged" },
    { status: "ran", value: ["hi", "one", "question"] },
  ]);
  expect(await leftovers(redis.server, redis.namespace())).toEqual([]);
});

test("when the caller that would have got the batch is gone, an earlier one gets it", async () => {
  const [survivor, doomed] = [await openGather(), await redis.open()];
  const options = { quiet: "800ms" };
  const first = survivor.claim("ann", "a", options);
  await soon(() => survivor.depth()).toEqual(depthOf({ waiting: 1 }));
  const second = doomed.gather("chat").claim("ann", "b", options);
  second.catch(() => {});
  await soon(() => survivor.depth()).toEqual(depthOf({ waiting: 2 }));
  await doomed.close();
  await expect(second).rejects.toMatchObject({ code: "CLOSED" });
  expect(await first).toMatchObject({ status: "batch", values: ["a", "b"], attempt: 1 });
});

test("the next batch of a key waits until the last is completed, from any process", async () => {
  const [gather, other] = [await openGather(), await openGather()];
  const first = await gather.claim("ann", "a", QUICK);
  const second = gather.claim("ann", "b", QUICK);
  expect(await gather.claim("bob", "c", { quiet: "200ms" })).toMatchObject({ values: ["c"] });
  expect(await gather.depth()).toEqual(depthOf({ waiting: 1, inFlight: 2 }));
  await other.renew(tokenOf(first), { lease: "365d" });
  await other.complete(tokenOf(first));
  expect(await second).toMatchObject({ status: "batch", values: ["b"] });
});

test("a batch that crashed or failed goes out again with the next caller's value", async () => {
  const gather = await openGather();
  const crashed = await gather.claim("ann", "a", QUICK);
  await gather.renew(tokenOf(crashed), { lease: "100ms" });
  const failing = gather.join("ann", "b", ({ values }) => Promise.reject(new Error(String(values))), QUICK);
  await expect(failing).rejects.toThrow("a,b");
  await expect(gather.complete(tokenOf(crashed))).rejects.toMatchObject({ code: "LEASE_LOST" });
  const last = await gather.claim("ann", "c", { ...QUICK, maxAttempts: 3 });
  expect(last).toMatchObject({ values: ["a", "b", "c"], attempt: 3 });
  expect(await gather.release(tokenOf(last), { error: "still broken" })).toEqual({ status: "dead" });
  expect(await gather.depth()).toEqual(depthOf({ dead: 1 }));
  await gather.deadLetters.discard("all");
  expect(await leftovers(redis.server, redis.namespace())).toEqual([]);
});

test("whatever their receivers do, merged values are handled in the end or are dead letters", async () => {
  const gather = await openGather();
  const handled: string[] = [];
  const fates = ["succeed", "fail", "fail", "give up", "crash", "succeed", "fail"];
  let turn = 0;
  async function send(value: string, key: number) {
    const claim = await gather.claim(key, value, { ...QUICK, quiet: "10ms", maxItems: 4, maxAttempts: 3 });
    if (claim.status === "merged") return;
    const fate = fates[turn++ % fates.length];
    if (fate === "crash") await gather.renew(claim.token, { lease: "100ms" });
    else if (fate !== "succeed") await gather.release(claim.token, { deadLetter: fate === "give up" });
    else await gather.complete(claim.token).then(() => handled.push(...claim.values));
  }
  const sent = numbered(90);
  for (const burst of [sent.slice(0, 45), sent.slice(45)])
    await Promise.all(burst.map((value) => send(value, Number(value) % 7)));

  // Nobody comes any more, so a consumer has to fetch what is left.
  await gather.consume(({ values }) => handled.push(...values), { quiet: "0s" });
  await soon(() => gather.depth()).toMatchObject({ waiting: 0, inFlight: 0, retrying: 0 });
  const dead = (await gather.deadLetters.list()).letters.flatMap(({ values }) => values);
  expect(dead).not.toEqual([]);
  expect([...handled, ...dead].toSorted()).toEqual(sent.toSorted());
});

test("an aborted caller's value stays, and its redelivery takes its place", async () => {
  const gather = await openGather();
  const abort = new AbortController();
  const aborted = gather.claim("ann", "a", { id: 1, quiet: "1h", signal: abort.signal });
  await soon(() => gather.depth()).toEqual(depthOf({ waiting: 1 }));
  abort.abort(new Error("cancelled"));
  await expect(aborted).rejects.toThrow("cancelled");
  expect(await gather.claim("ann", "a", { id: 1, ...QUICK })).toMatchObject({ status: "batch", values: ["a"] });
  expect(await gather.claim("ann", "a", { id: 1, ...QUICK })).toEqual({ status: "merged" });
});

test("a large batch whose values are lost on their way is asked for again", async () => {
  const { guard, proxy } = await redis.openThroughProxy();
  const value = "x".repeat(20_000);
  const lost = proxy.loseNext("reply", "HMGET\r\n");
  expect(await guard.gather("chat").claim("ann", value, QUICK)).toMatchObject({ values: [value], attempt: 1 });
  await lost;
});

test("with maxItems every full batch has one receiver, in order", async () => {
  const gather = await openGather();
  const batches: string[] = [];
  const options = { quiet: "1h", maxItems: 2 };
  await Promise.all(
    [..."abcdef"].map((text) => gather.join("k", text, ({ values }) => batches.push(values.join("")), options)),
  );
  expect(batches).toEqual(["ab", "cd", "ef"]);
});

test("a claim with the caller's own token can be repeated", async () => {
  const gather = await openGather();
  const options = { ...QUICK, token: "a token of the caller's own" };
  const first = await gather.claim("ann", "a", options);
  expect(first).toMatchObject({ status: "batch", values: ["a"] });
  expect(await gather.claim("ann", "a", options)).toEqual(first);
});
