import { expect, onTestFinished, test } from "vitest";
import { collect, useRedis } from "../support/guard.js";

const redis = useRedis();
const large = (letter: string) => letter.repeat(50_000);
const largeValuesOf = (guard) => redis.server.client.hvals(`onceguard:{${guard.namespace}:0}:parcels`);

/** The large values that are left once the sweep has looked at them all. */
async function sweptValues(guard) {
  const unnamed = () => redis.server.client.zcount(`onceguard:{${guard.namespace}:0}:large-expiry`, 0, 0);
  await expect.poll(() => guard.once.inspect("any").then(unnamed), { timeout: 10_000 }).toBe(0);
  return (await largeValuesOf(guard)).map((text) => text[1]).sort();
}

test("of the large results that are sent, only recorded ones stay", async () => {
  const guard = await redis.open();
  const old = await guard.once.claim("a");
  await guard.once.reset("a", { fence: old.fence });
  const { token } = await guard.once.claim("a");
  await guard.once.complete("a", token, large("a"));
  await guard.once.complete("a", token, large("r"));
  await expect(guard.once.complete("a", old.token, large("o"))).rejects.toMatchObject({ code: "LEASE_LOST" });
  await guard.once.complete("b", (await guard.once.claim("b", { keep: "0s" })).token, large("b"));

  expect(await sweptValues(guard)).toEqual(["a"]);
  expect((await guard.once("a", () => 0)).value).toBe(large("a"));
  const { fence, value } = await guard.once.inspect("a");
  expect(value).toBe(large("a"));
  await guard.once.reset("a", { fence, status: "done" });
  expect(await largeValuesOf(guard)).toEqual([]);
});

test("a large result whose reply was lost is stored once, and outlasts the sweep", async () => {
  const { guard, proxy } = await redis.openThroughProxy();
  const lost = proxy.loseNext("reply", "once.complete");
  await guard.once("a", () => large("a"));
  await lost;
  expect(await sweptValues(guard)).toEqual(["a"]);
  expect((await guard.once("a", () => 0)).value).toBe(large("a"));
});

test("a full server still records a large result", async () => {
  const [guard, { client }] = [await redis.open(), redis.server];
  onTestFinished(() => client.config("SET", "maxmemory", "0"));
  await guard.once("a", () => client.config("SET", "maxmemory", "1").then(() => large("a")));
  expect((await guard.once("a", () => 0)).value).toBe(large("a"));
  const events = await collect(guard.audit.read({ key: "a" }));
  expect(events.map(({ outcome }) => outcome)).toEqual(["claimed", "completed", "duplicate"]);
});
