import { describe, expect, test } from "vitest";
import type { TickContext } from "../../src/index.js";
import { collect, latch, useRedis } from "../support/guard.js";
import { eventsOf, RARELY, soon, stateOf } from "../support/schedule.js";

const redis = useRedis();

describe.each([1, 3])("with %i partitions", (partitions) => {
  test("list gives every schedule once, whatever its name", async () => {
    const guard = await redis.open({ partitions });
    const names = ["a:b", "*", "{x}", "día 🎉", ...Array.from({ length: 700 }, (_, index) => `job ${index}`)];
    await Promise.all(names.map((name) => guard.schedule(name, RARELY, () => {})));
    const listed = await collect(guard.schedule.list());
    expect(listed.map(({ name }) => name).sort()).toEqual(names.sort());
  });
});

test("inspect shows the timing, the owner, the last run and the next tick", async () => {
  const guard = await redis.open({ who: "worker-1", link: "https://example.com/1" });
  const finish = latch();
  await guard.schedule("report", { cron: " 0  4 29 2 * ", timezone: "Asia/Tokyo" }, () => finish.opened);
  expect(await stateOf(guard, "report")).toEqual({
    name: "report",
    status: "idle",
    paused: false,
    cron: "0 4 29 2 *",
    timezone: "Asia/Tokyo",
    nextTick: expect.stringMatching(/-02-28T19:00:00.000Z$/),
    skipped: 0,
    seenAt: expect.any(String),
  });

  await guard.schedule.runNow("report");
  await soon(() => stateOf(guard, "report")).toMatchObject({ status: "running", run: { who: "worker-1", attempt: 1 } });
  expect(await collect(guard.leases())).toMatchObject([{ kind: "schedule", key: "report" }]);
  const { run } = await stateOf(guard, "report");
  finish.open();
  await soon(() => stateOf(guard, "report")).toMatchObject({
    status: "idle",
    lastRun: { outcome: "completed", fence: run?.fence, tick: run?.tick, link: "https://example.com/1" },
  });
  expect(await eventsOf(guard)).toEqual(["start created", "run-now requested", "tick claimed", "complete completed"]);
});

test("every step answers absent for an unknown name, and stores nothing", async () => {
  const { schedule } = await redis.open();
  for (const step of [schedule.inspect, schedule.pause, schedule.resume, schedule.runNow, schedule.remove]) {
    expect(await step("nothing")).toMatchObject({ status: "absent" });
  }
  expect(await schedule.reset("nothing", { fence: 1 })).toEqual({ status: "absent" });
  expect(await collect(schedule.list())).toEqual([]);
});

test("a pause outlasts a restart, allows run now, and is not made up for", async () => {
  const [guard, operator] = [await redis.open(), await redis.open()];
  const options = { every: "100ms", missed: "latest" } as const;
  await (await guard.schedule("job", options, () => {})).stop();
  expect(await operator.schedule.pause("job")).toEqual({ status: "paused" });

  const ticks: number[] = [];
  await guard.schedule("job", options, ({ tick }) => ticks.push(+tick));
  const since = Date.now();
  await soon(async () => Date.parse((await stateOf(guard)).seenAt)).toBeGreaterThan(since + 300);
  expect(ticks).toEqual([]);
  expect(await stateOf(guard)).toMatchObject({ paused: true, skipped: 0 });

  await operator.schedule.runNow("job");
  await soon(() => ticks).toHaveLength(1);
  expect(await operator.schedule.resume("job")).toEqual({ status: "resumed" });
  await soon(() => ticks.length).toBeGreaterThan(2);
  expect(Math.min(...ticks)).toBeGreaterThan(since + 300);
});

test("run now waits for the present run, and requests made meanwhile are one", async () => {
  const operator = await redis.open();
  const finish = latch();
  let runs = 0;
  for (const guard of [await redis.open(), await redis.open()]) {
    await guard.schedule("job", RARELY, () => ++runs && finish.opened);
  }
  expect(await operator.schedule.runNow("job")).toEqual({ status: "requested" });
  await soon(() => runs).toBe(1);
  expect(await operator.schedule.runNow("job")).toEqual({ status: "queued" });
  await operator.schedule.runNow("job");
  expect(await stateOf(operator)).toHaveProperty("queuedTick");
  finish.open();
  await soon(async () => [runs, (await stateOf(operator)).status]).toEqual([2, "idle"]);
  expect(await stateOf(operator)).not.toHaveProperty("queuedTick");
});

test("run now whose reply is lost asks once", async () => {
  const guard = await redis.open();
  const { guard: operator, proxy } = await redis.openThroughProxy();
  await guard.schedule("job", RARELY, () => {});
  await operator.schedule.inspect("job");
  void proxy.loseNext("reply", "schedule.run-now");
  await operator.schedule.runNow("job");
  await soon(() => eventsOf(guard)).toEqual([
    "start created",
    "run-now requested",
    "tick claimed",
    "complete completed",
  ]);
});

test("reset frees a run that hangs, but only by its fence", async () => {
  const guard = await redis.open();
  const runs: TickContext[] = [];
  const finish = latch();
  await guard.schedule("job", { every: "100ms", lease: "3s" }, (run) => runs.push(run) && finish.opened);
  await soon(() => runs).toHaveLength(1);
  const { fence, signal } = runs[0] as TickContext;
  expect(await guard.schedule.reset("job", { fence: fence - 1 })).toEqual({ status: "changed" });
  expect(await guard.schedule.reset("job", { fence })).toEqual({ status: "reset" });
  await soon(() => [runs.length, signal.aborted]).toEqual([2, true]);
  expect((await stateOf(guard)).lastRun).toMatchObject({ outcome: "reset", fence });
  finish.open();
  await soon(() => guard.warnings).toMatchObject([{ code: "LEASE_LOST" }]);
});

test("remove refuses a running schedule, and forgets an idle one", async () => {
  const guard = await redis.open();
  const finish = latch();
  const job = await guard.schedule("job", { every: "100ms" }, () => finish.opened);
  await soon(() => stateOf(guard)).toMatchObject({ status: "running" });
  expect(await guard.schedule.remove("job")).toEqual({ status: "running" });
  finish.open();
  await job.stop();
  expect(await guard.schedule.remove("job")).toEqual({ status: "removed" });
  expect(await guard.schedule.inspect("job")).toEqual({ name: "job", status: "absent" });
});

test("remove spares a schedule that a process has taken up since the person looked", async () => {
  const guard = await redis.open();
  await (await guard.schedule("job", RARELY, () => {})).stop();
  await guard.schedule.pause("job");
  const { seenAt } = await stateOf(guard);
  await soon(() => Date.now()).toBeGreaterThan(Date.parse(seenAt));
  await (await guard.schedule("job", RARELY, () => {})).stop();
  expect(await guard.schedule.remove("job", { seenAt })).toEqual({ status: "changed" });
  const state = await stateOf(guard);
  expect(state.paused).toBe(true);
  await expect(guard.schedule.remove("job", { seenAt: "lately" })).rejects.toThrow(/seenAt must be the time/);
  expect(await guard.schedule.remove("job", { seenAt: state.seenAt })).toEqual({ status: "removed" });
});

describe("a run that is handed over", () => {
  async function handedOver() {
    const [starter, other] = [await redis.open(), await redis.open()];
    const token = latch<string>();
    await starter.schedule("job", RARELY, ({ handOver }) => token.open(handOver()));
    await other.schedule.runNow("job");
    await token.opened;
    await starter.close();
    return { other, token: await token.opened };
  }

  test("outlives its process, and is renewed and completed from another", async () => {
    const { other, token } = await handedOver();
    const { expiresAt } = await other
      .as({ link: "https://example.com/7" })
      .schedule.renew("job", token, { lease: "7d" });
    expect(await stateOf(other)).toMatchObject({
      status: "running",
      run: { expiresAt, link: "https://example.com/7" },
    });
    await expect(other.schedule.complete("job", "x".repeat(16))).rejects.toMatchObject({ code: "LEASE_LOST" });
    expect(await other.schedule.complete("job", token)).toEqual({ status: "completed" });
    expect(await other.schedule.complete("job", token)).toEqual({ status: "completed" });
    await expect(other.schedule.release("job", token)).rejects.toMatchObject({ code: "LEASE_LOST" });
    expect((await stateOf(other)).lastRun).toMatchObject({ outcome: "completed", link: "https://example.com/7" });
  });

  test.each([
    [false, { status: "idle", lastRun: { outcome: "failed" } }],
    [true, { status: "held" }],
  ])("is released with hold: %s", async (hold, state) => {
    const { other, token } = await handedOver();
    expect(await other.schedule.release("job", token, { hold })).toEqual({ status: hold ? "held" : "released" });
    expect(await stateOf(other)).toMatchObject(state);
  });
});
