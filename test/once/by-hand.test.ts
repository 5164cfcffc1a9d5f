import { expect, test } from "vitest";
import type { Guard } from "../../src/index.js";
import { collect, useRedis } from "../support/guard.js";

const redis = useRedis();
const lost = { code: "LEASE_LOST" };

async function claimed(guard: Guard, options = {}) {
  const claim = await guard.once.claim("a", options);
  if (claim.status !== "claimed") throw new Error(claim.status);
  return claim;
}

test("one process claims, and another renews and completes", async () => {
  const link = "https://n8n.example/run/7";
  const [first, second] = [await redis.open({ link }), await redis.open()];
  const { token, fence } = await claimed(first);
  expect(await second.once.claim("a")).toEqual({ status: "running", fence, link });
  await second.once.renew("a", token, { lease: "2h", progress: "step 2" });
  const state = await first.once.inspect("a");
  expect(state).toMatchObject({ status: "running", fence, progress: "step 2", link });
  expect(Date.parse(state.expiresAt) - Date.now()).toBeGreaterThan(7_000_000);
  expect(await collect(first.leases())).toEqual([{ kind: "once", key: "a", holders: [state], waiting: 0 }]);

  await second.once.complete("a", token, { id: 1 });
  expect(await first.once.claim("a")).toEqual({
    status: "duplicate",
    value: { id: 1 },
    fence,
    link,
    finishedAt: expect.any(String),
  });
  expect(await collect(first.leases())).toEqual([]);
});

test("a replaced owner can change nothing", async () => {
  const guard = await redis.open();
  const old = await claimed(guard, { lease: "100ms" });
  const current = await claimed(guard, { wait: "10s" });
  for (const finished of [false, true]) {
    await expect(guard.once.renew("a", old.token)).rejects.toMatchObject(lost);
    await expect(guard.once.complete("a", old.token, "old")).rejects.toMatchObject(lost);
    await expect(guard.once.release("a", old.token)).rejects.toMatchObject(lost);
    if (!finished) await guard.once.complete("a", current.token, "new");
  }
  expect(await guard.once.inspect("a")).toMatchObject({ status: "done", value: "new" });
});

test.each(["30d", "0s"])("with keep %s, repeating a step gives the same answer and one event", async (keep) => {
  const guard = await redis.open();
  const options = { token: "3b241101-e2bb-4255-8caf-4136c566a962", keep };
  expect(await claimed(guard, options)).toEqual(await claimed(guard, options));
  await guard.once.release("a", options.token);
  const next = await claimed(guard, { keep });
  expect(await guard.once.release("a", options.token)).toEqual({ status: "released" });
  for (const _ of [1, 2]) expect(await guard.once.complete("a", next.token)).toEqual({ status: "completed" });
  const events = await collect(guard.audit.read());
  expect(events.map(({ outcome }) => outcome)).toEqual(["claimed", "failed", "claimed", "completed"]);
  await expect(guard.once.release("a", next.token)).rejects.toMatchObject(lost);
});

test("a reset names a fence, so it cannot remove a newer owner", async () => {
  const guard = await redis.open();
  const old = await claimed(guard);
  expect(await guard.once.reset("a", { fence: old.fence })).toEqual({ status: "reset" });
  await expect(guard.once.release("a", old.token)).rejects.toMatchObject(lost);
  const current = await claimed(guard);
  expect(await guard.once.reset("a", { fence: old.fence })).toEqual({ status: "changed" });
  expect(await guard.once.inspect("a")).toMatchObject({ status: "running", fence: current.fence });
  expect(await guard.once.reset("b", { fence: 1 })).toEqual({ status: "absent" });
  await expect(guard.once.reset("a", {})).rejects.toThrow(/needs the `fence`/);
});

test.each([true, false])("a person can mark a key done after a release with hold %s", async (hold) => {
  const guard = await redis.open();
  const { token, fence } = await claimed(guard);
  await guard.once.release("a", token, { hold });
  await expect(guard.once.complete("a", token)).rejects.toMatchObject(lost);
  expect(await guard.once.inspect("a")).toMatchObject({ status: hold ? "held" : "failed" });
  await guard.once.reset("a", { fence, to: "done", value: "checked" });
  expect(await guard.once("a", () => "again")).toEqual({ status: "duplicate", value: "checked" });
});

test.each(["once", "lock"])(
  "a %s claim whose answer is read after its lease still gives a running lease",
  async (kind) => {
    const guard = await redis.open();
    await guard[kind].claim("loads the script");
    const claim = guard[kind].claim("a", { lease: "1s" });
    await new Promise(process.nextTick);
    await new Promise(process.nextTick);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
    expect(await claim).toMatchObject({ status: "claimed" });
    expect(await guard[kind].inspect("a")).toMatchObject({ status: "running" });
  },
);
