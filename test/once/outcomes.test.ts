import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { collect, latch, useRedis } from "../support/guard.js";

const redis = useRedis();
const fail = () => Promise.reject(new Error("declined"));

test("failed work is rethrown, and the retry runs as attempt 2", async () => {
  const guard = await redis.open();
  await expect(guard.once("pay", fail)).rejects.toThrow("declined");
  expect(await guard.once.inspect("pay")).toMatchObject({ status: "failed", attempt: 1 });
  expect(await guard.once("pay", ({ attempt }) => attempt)).toEqual({ status: "ran", value: 2 });
});

test("under onCrash hold, a plain failure is retried and one with an unknown outcome is held", async () => {
  const guard = await redis.open();
  const unknown = () => Promise.reject(Object.assign(new Error("timed out"), { outcomeUnknown: true }));
  await expect(guard.once("pay", fail, { onCrash: "hold" })).rejects.toThrow("declined");
  await expect(guard.once("pay", unknown, { onCrash: "hold" })).rejects.toThrow("timed out");
  expect(await guard.once("pay", () => 1)).toEqual({ status: "held" });
});

test("a result is replayed until keep ends", async () => {
  const guard = await redis.open();
  await guard.once("a", () => 1, { keep: "1s" });
  expect(await guard.once("a", () => 2)).toEqual({ status: "duplicate", value: 1 });
  await sleep(1010);
  expect(await guard.once("a", ({ attempt }) => [3, attempt])).toEqual({ status: "ran", value: [3, 1] });
});

test("keep 0s guards only while the work runs", async () => {
  const guard = await redis.open();
  const inner = await guard.once("a", () => guard.once("a", () => 1), { keep: "0s" });
  expect(inner).toEqual({ status: "ran", value: { status: "running" } });
  expect(await guard.once.inspect("a")).toEqual({ status: "free" });
});

test("other content under the same key is a mismatch, while running and afterwards", async () => {
  const guard = await redis.open();
  const [fingerprint, reordered, other] = [
    { a: 1, b: [2] },
    { b: [2], a: 1 },
    { a: 1, b: [3] },
  ];
  const during = await guard.once("a", () => guard.once("a", fail, { fingerprint: other }), { fingerprint });
  expect(during).toEqual({ status: "ran", value: { status: "mismatch" } });
  expect(await guard.once("a", fail, { fingerprint: other })).toEqual({ status: "mismatch" });
  expect(await guard.once("a", fail, { fingerprint: reordered })).toMatchObject({ status: "duplicate" });
});

test("waiting duplicates get the first result, or one of them runs if the first fails", async () => {
  const [guard, other] = [await redis.open(), await redis.open()];
  const [started, finish] = [latch(), latch()];
  const first = guard.once("a", async () => {
    started.open();
    await finish.opened.then(fail);
  });
  await started.opened;
  const work = vi.fn(() => sleep(10, "second"));
  const waiters = Promise.all([1, 2, 3].map(() => other.once("a", work, { wait: "20s" })));
  expect(await other.once("a", work, { wait: "50ms" })).toEqual({ status: "running" });
  finish.open();
  await expect(first).rejects.toThrow("declined");
  expect((await waiters).map(({ status }) => status).sort()).toEqual(["duplicate", "duplicate", "ran"]);
  expect(work).toHaveBeenCalledOnce();
});

test("a signal ends the waiting", async () => {
  const guard = await redis.open();
  await guard.once.claim("a");
  const waiting = guard.once("a", fail, { wait: "1h", signal: AbortSignal.timeout(30) });
  await expect(waiting).rejects.toMatchObject({ name: "TimeoutError" });
});

test("namespaces, and a lock of the same name, are separate", async () => {
  const [guard, other] = [await redis.open(), await redis.open({ namespace: "elsewhere" })];
  await guard.once("a", () => 1);
  expect(await other.once("a", () => 2)).toEqual({ status: "ran", value: 2 });
  expect(await guard.lock("a", () => 3)).toEqual({ status: "ran", value: 3 });
});

test("every change is logged with its actor, and without token, result or content", async () => {
  const guard = (await redis.open()).as({ who: "billing", link: "https://n8n.example/workflow/1/executions/2" });
  const claim = await guard.once.claim("a", { fingerprint: "secret content" });
  if (claim.status !== "claimed") throw new Error(claim.status);
  await guard.once.renew("a", claim.token, { progress: "secret label" });
  await guard.once.complete("a", claim.token, "secret result");
  await guard.once("a", fail);
  await guard.once.reset("a", { fence: claim.fence, status: "done" });

  const shared = { key: "a", fence: claim.fence, who: "billing", link: "https://n8n.example/workflow/1/executions/2" };
  expect(await collect(guard.audit.read())).toMatchObject([
    { ...shared, action: "once.claim", outcome: "claimed" },
    { ...shared, action: "once.complete", outcome: "completed" },
    { ...shared, action: "once.claim", outcome: "duplicate" },
    { ...shared, action: "once.reset", outcome: "freed" },
  ]);
  const raw = JSON.stringify(await redis.server.client.xrange(`onceguard:{${guard.namespace}:0}:audit`, "-", "+"));
  expect(raw).toContain("billing");
  expect(raw).not.toMatch(/secret/);
  expect(raw).not.toContain(claim.token);
});

test.each([
  [{ lease: 30 }, /lease must be a number with a unit/],
  [{ lease: "10ms" }, /lease must be between 100ms and 365d/],
  [{ keep: "1M" }, /keep must be a number with a unit/],
  [{ onCrash: "ignore" }, /onCrash must be "retry" or "hold"/],
  [{ ttl: "1d" }, /once has no option "ttl"/],
  [{ fingerprint: () => 1 }, /must be a JSON value/],
  [null, /must be an object/],
])("the options %o are refused by name", async (options, message) => {
  const guard = await redis.open();
  await expect(guard.once("a", fail, options)).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringMatching(message),
  });
});

test("other content is a mismatch after a failure in doubt, and runs after a plain one", async () => {
  const guard = await redis.open();
  const fail = (key, error) => guard.once(key, () => Promise.reject(error), { fingerprint: 100 }).catch(() => {});
  await fail("declined", new Error("declined"));
  await fail("timed out", Object.assign(new Error("timed out"), { outcomeUnknown: true }));
  expect(await guard.once("declined", () => 1, { fingerprint: 200 })).toMatchObject({ status: "ran" });
  expect(await guard.once("timed out", () => 1, { fingerprint: 200 })).toEqual({ status: "mismatch" });
  expect(await guard.once("timed out", () => 1, { fingerprint: 100 })).toMatchObject({ status: "ran" });
});

test("other content is a mismatch after a crash", async () => {
  const guard = await redis.open();
  await guard.once.claim("a", { lease: "100ms", fingerprint: 100 });
  await expect.poll(async () => (await guard.once.inspect("a")).status).toBe("crashed");
  expect(await guard.once("a", () => 1, { fingerprint: 200 })).toEqual({ status: "mismatch" });
  expect(await guard.once("a", ({ attempt }) => attempt, { fingerprint: 100 })).toEqual({ status: "ran", value: 2 });
});

test.each([100, undefined])(
  "a retry that fails leaves the first run in doubt (fingerprint %s)",
  async (fingerprint) => {
    const guard = await redis.open();
    const timedOut = () => Promise.reject(Object.assign(new Error("timed out"), { outcomeUnknown: true }));
    await expect(guard.once("timed out", timedOut, { fingerprint: 100 })).rejects.toThrow("timed out");
    await guard.once.claim("crashed", { lease: "100ms", fingerprint: 100 });
    await expect.poll(async () => (await guard.once.inspect("crashed")).status).toBe("crashed");

    for (const key of ["timed out", "crashed"]) {
      for (const _ of [2, 3]) await expect(guard.once(key, fail, { fingerprint })).rejects.toThrow("declined");
      expect(await guard.once(key, () => 1, { fingerprint: 200 })).toEqual({ status: "mismatch" });
      await guard.once.reset(key, { fence: (await guard.once.inspect(key)).fence });
      expect(await guard.once(key, () => 1, { fingerprint: 200 })).toMatchObject({ status: "ran" });
    }
  },
);
