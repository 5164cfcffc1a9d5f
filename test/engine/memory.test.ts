import { expect, onTestFinished, test, vi } from "vitest";
import { connect, type Guard } from "../../src/index.js";
import { collect } from "../support/guard.js";
import { startRedis } from "../support/redis.js";

async function open(args: string[] = [], options = {}) {
  const server = await startRedis(args);
  onTestFinished(() => server.stop());
  const guard = await connect(server.url, options);
  onTestFinished(() => guard.close({ wait: "0s" }));
  return { guard, server, client: server.client };
}
const runAll = (guard: Guard, count: number, value: unknown, options = {}) =>
  Promise.all(Array.from({ length: count }, (_, n) => guard.once(["item", n], () => value, options)));
const key = (name: string) => `onceguard:{default:0}:${name}`;

test("20,000 keys all work, and their memory comes back when keep has passed", async () => {
  const { guard, client } = await open([], { auditMaxAge: "1s" });
  await guard.once("large", () => "x".repeat(100_000), { keep: "1s" });
  await guard.once("kept", () => "stays");
  const outcomes = await runAll(guard, 20_000, "x".repeat(200), { keep: "1s" });
  expect(outcomes.filter(({ status }) => status === "ran")).toHaveLength(20_000);

  const sizes = async () => {
    await guard.once.inspect("a sweep rides on any call");
    return Promise.all([
      client.hlen(key("records:3")),
      client.hlen(key("parcels")),
      client.zcard(key("large-expiry")),
      client.xlen(key("audit")),
    ]);
  };
  await expect.poll(sizes, { timeout: 20_000 }).toEqual([1, 0, 0, 0]);
  expect(await guard.once("kept", () => "again")).toEqual({ status: "duplicate", value: "stays" });
});

test("the sweep leaves a key alone that ran again after its first record expired", async () => {
  const { guard, client } = await open();
  await Promise.all([guard.once("a", () => 1, { keep: "1ms" }), guard.once("b", () => 1, { keep: "1ms" })]);
  await expect.poll(() => guard.once("a", () => 2)).toMatchObject({ status: "ran" });
  await expect
    .poll(() => guard.once.inspect("b").then(() => client.hlen(key("records:3"))), { timeout: 10_000 })
    .toBe(1);
  expect(await guard.once("a", () => 3)).toEqual({ status: "duplicate", value: 2 });
});

test("the audit log keeps to its size, also for a client that names no limit", async () => {
  const { guard, server, client } = await open([], { auditMaxSize: "100kb" });
  await guard.once.inspect("stores the limit");
  const other = await connect(server.url);
  onTestFinished(() => other.close());
  await runAll(other, 10_000, 1);
  const size = () => other.once.inspect("a").then(() => client.memory("USAGE", key("audit"), "SAMPLES", 0));
  await expect.poll(size, { timeout: 10_000 }).toBeLessThan(150_000);
  expect(await other.audit.lag()).toBeGreaterThan(1000);
});

test("out of memory: new claims fail clearly; renew, complete, release, replay and the sweep go on", async () => {
  const { guard, client } = await open();
  await guard.once("finished", () => "kept");
  const [toComplete, toRelease, lock] = [
    await guard.once.claim("a"),
    await guard.once.claim("b"),
    await guard.lock.claim("c"),
  ];
  await guard.once("expiring", () => 1, { keep: "500ms" });
  await guard.lock("running", async () => {
    await client.config("SET", "maxmemory", "1");
  });

  const work = vi.fn();
  const full = { code: "OUT_OF_MEMORY", message: expect.stringMatching(/maxmemory/) };
  await expect(guard.once("new", work)).rejects.toMatchObject(full);
  await expect(guard.lock("new", work)).rejects.toMatchObject(full);
  expect(await guard.once("finished", work)).toEqual({ status: "duplicate", value: "kept" });
  expect(await guard.once.renew("a", toComplete.token)).toMatchObject({ status: "renewed" });
  const mixed = await Promise.allSettled([guard.once("new", work), guard.once.complete("a", toComplete.token, 1)]);
  expect(mixed).toMatchObject([{ reason: full }, { value: { status: "completed" } }]);
  expect(await guard.once.release("b", toRelease.token)).toEqual({ status: "released" });
  expect(await guard.lock.release("c", lock.token)).toEqual({ status: "released" });
  const isStored = () => guard.once.inspect("a").then(() => client.hexists(key("records:3"), "o:expiring"));
  await expect.poll(isStored, { timeout: 10_000 }).toBe(0);
  expect(work).not.toHaveBeenCalled();
});

test("cache pressure under volatile-lru evicts none of our records", async () => {
  const { guard, client } = await open(["--maxmemory", "12mb", "--maxmemory-policy", "volatile-lru"]);
  await runAll(guard, 5000, "x".repeat(200));
  for (let n = 0; n < 400; n++) await client.set(`cache:${n}`, "x".repeat(100_000), "EX", 3600);
  expect(await client.info("stats")).toMatch(/evicted_keys:[1-9]/);
  expect((await runAll(guard, 5000, "again")).filter(({ status }) => status !== "duplicate")).toEqual([]);
});

test("a server that evicts any key is refused with the fix, until it is fixed or allowed", async () => {
  const { guard, server, client } = await open(["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]);
  const refusal = { code: "EVICTION_UNSAFE", message: expect.stringMatching(/allkeys-lru.*noeviction.*allowEviction/) };
  await expect(guard.once("a", () => 1)).rejects.toMatchObject(refusal);
  await expect(guard.lock("a", () => 1)).rejects.toMatchObject(refusal);
  const allowed = await connect(server.url, { allowEviction: true });
  onTestFinished(() => allowed.close());
  expect(await allowed.once("a", () => 1)).toMatchObject({ status: "ran" });
  await client.config("SET", "maxmemory-policy", "noeviction");
  expect(await guard.once("a", () => 2)).toEqual({ status: "duplicate", value: 1 });
});

test("the sweep drops a crashed lease an hour after it could matter, and never a held one", async () => {
  const { guard, client } = await open();
  await guard.once.claim("crashed", { keep: "0s" });
  await guard.once.claim("held", { keep: "0s", onCrash: "hold" });
  await guard.once.claim("still remembered", { keep: "1d" });
  await guard.lock.claim("crashed");
  for (const field of await client.hkeys(key("leases"))) {
    const lease = await client.hgetBuffer(key("leases"), field);
    if (!field.includes(":") || lease === null) continue;
    lease.writeDoubleLE(Date.now() - 7_200_000, 16); // its deadline
    await client.hset(key("leases"), field, lease);
  }
  const left = async () => (await collect(guard.leases({ kind: "once" }))).map(({ key }) => key).sort();
  await expect.poll(left, { timeout: 10_000 }).toEqual(["held", "still remembered"]);
  const events = await collect(guard.audit.read({ outcome: "expired" }));
  expect(events.map(({ action, key }) => `${action} ${key}`).sort()).toEqual([
    "lock.sweep crashed",
    "once.sweep crashed",
  ]);
});
