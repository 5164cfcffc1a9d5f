import { describe, expect, test } from "vitest";
import type { Guard } from "../../src/index.js";
import { collect, latch, useRedis } from "../support/guard.js";
import { RARELY } from "../support/schedule.js";

const redis = useRedis();
const [CHANGED, RESET] = [{ status: "changed" }, { status: "reset" }];

/** Starts a run of "a" that nothing renews. */
async function start(guard: Guard, kind: string, options = {}) {
  if (kind !== "schedule") return guard[kind].claim("a", options);
  const started = latch<{ token: string; fence: number }>();
  const job = await guard.schedule("a", { ...RARELY, ...options }, ({ handOver, fence }) =>
    started.open({ token: handOver(), fence }),
  );
  await guard.schedule.runNow("a");
  const run = await started.opened;
  await job.stop();
  return run;
}

async function runOf(guard: Guard, kind: string) {
  const state = await guard[kind].inspect("a");
  return state.holders?.[0] ?? state.run ?? state;
}

async function runOut(guard: Guard, kind: string, token: string) {
  await guard[kind].renew("a", token, { lease: "100ms" });
  await expect.poll(async () => (await runOf(guard, kind)).status).not.toBe("running");
}

describe.each(["once", "lock", "schedule"])("a reset of a %s", (kind) => {
  test("leaves a crashed run alone once its owner has come back", async () => {
    const guard = await redis.open();
    const { token, fence } = await start(guard, kind);
    await runOut(guard, kind, token);
    await guard[kind].renew("a", token, { lease: "1m" });
    expect(await guard[kind].reset("a", { fence, status: "crashed" })).toEqual(CHANGED);
    expect(await runOf(guard, kind)).toMatchObject({ status: "running", fence });
    expect(await guard[kind].reset("a", { fence, status: "running" })).toEqual(RESET);
  });

  test.each([false, true])("whose reply is lost answers truly (a newer run: %s)", async (hasNewerRun) => {
    const [{ guard, proxy }, other] = [await redis.openThroughProxy(), await redis.open()];
    await guard[kind].reset("loads the script", { fence: 1 });
    const { fence } = await start(other, kind);
    const lost = proxy.loseNext("reply", `${kind}.reset`);
    const answer = guard[kind].reset("a", { fence, status: "running" });
    await lost;
    proxy.refuse();
    const newer = hasNewerRun && (await start(other, kind));
    proxy.refuse(false);

    expect(await answer).toEqual(RESET);
    if (newer) expect(await runOf(other, kind)).toMatchObject({ status: "running", fence: newer.fence });
    expect(await collect(other.audit.read({ action: `${kind}.reset` }))).toMatchObject([{ outcome: "freed", fence }]);
  });

  test("that found nothing says so, also when it is sent again", async () => {
    const { guard, proxy } = await redis.openThroughProxy();
    await guard[kind].reset("loads the script", { fence: 1 });
    const lost = proxy.loseNext("reply", `${kind}.reset`);
    expect(await guard[kind].reset("a", { fence: 1 })).toEqual({ status: "absent" });
    await lost;
  });

  test("refuses a status that no run has", async () => {
    const guard = await redis.open();
    await expect(guard[kind].reset("a", { fence: 1, status: "free" })).rejects.toThrow(/status must be "running" or/);
  });
});

test.each(["once", "schedule"])("a running %s that is held by now stays held", async (kind) => {
  const guard = await redis.open();
  const { token, fence } = await start(guard, kind);
  await guard[kind].release("a", token, { hold: true });
  expect(await guard[kind].reset("a", { fence, status: "running" })).toEqual(CHANGED);
  expect(await runOf(guard, kind)).toMatchObject({ status: "held" });
  expect(await guard[kind].reset("a", { fence, status: "held" })).toEqual(RESET);
});

describe("a finished key", () => {
  const again = (guard: Guard) => guard.once("a", () => "again");

  async function finished(guard: Guard, value: unknown) {
    const run = await start(guard, "once");
    await guard.once.complete("a", run.token, value);
    return run;
  }

  test.each(["running", "held", undefined])("is left alone by someone who saw %s", async (status) => {
    const guard = await redis.open();
    const { token, fence } = await start(guard, "once", { onCrash: "hold" });
    if (status === "held") await runOut(guard, "once", token);
    await guard.once.complete("a", token, "paid");
    expect(await guard.once.reset("a", { fence, status })).toEqual(CHANGED);
    expect(await guard.once.reset("a", { fence, status, to: "done", value: "by hand" })).toEqual(CHANGED);
    expect(await again(guard)).toEqual({ status: "duplicate", value: "paid" });

    expect(await guard.once.reset("a", { fence, status: "done" })).toEqual(RESET);
    expect(await again(guard)).toEqual({ status: "ran", value: "again" });
  });

  test.each([
    [1, 1],
    [1, 9000],
    [9000, 1],
    [5000, 9000],
    [9000, 5000],
  ])("with a result of %i characters takes one of %i from someone who saw it done", async (before, after) => {
    const guard = await redis.open();
    const { fence, token } = await finished(guard, "x".repeat(before));
    const value = "y".repeat(after);
    expect(await guard.once.reset("a", { fence, status: "done", to: "done", value })).toEqual(RESET);
    expect(await guard.once.complete("a", token, "a repeat")).toEqual({ status: "completed" });
    expect(await again(guard)).toEqual({ status: "duplicate", value });
    expect(await redis.server.client.hlen(`onceguard:{${guard.namespace}:0}:parcels`)).toBe(after > 4096 ? 1 : 0);
  });

  test("keeps its result unless it is given one that can be stored", async () => {
    const guard = await redis.open();
    const seen = { fence: (await finished(guard, "paid")).fence, status: "done" } as const;
    expect(await guard.once.reset("a", { ...seen, to: "done" })).toEqual(RESET);
    await expect(guard.once.reset("a", { ...seen, to: "done", value: () => {} })).rejects.toThrow(/is a function/);
    await expect(guard.once.reset("a", { ...seen, value: "forgot to" })).rejects.toThrow(/needs `to: "done"`/);
    expect(await again(guard)).toEqual({ status: "duplicate", value: "paid" });
  });

  test("keeps a later correction when an earlier one is sent again", async () => {
    const [{ guard, proxy }, other] = [await redis.openThroughProxy(), await redis.open()];
    await guard.once.inspect("loads the script");
    const correction = { fence: (await finished(other, "first")).fence, status: "done", to: "done" } as const;
    const lost = proxy.loseNext("reply", "once.reset");
    const answer = guard.once.reset("a", { ...correction, value: "second" });
    await lost;
    proxy.refuse();
    await other.once.reset("a", { ...correction, value: "third" });
    proxy.refuse(false);
    expect(await answer).toEqual(RESET);
    expect(await again(other)).toEqual({ status: "duplicate", value: "third" });
  });
});
