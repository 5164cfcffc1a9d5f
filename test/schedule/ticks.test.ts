import { expect, onTestFinished, test, vi } from "vitest";
import { RedisClock } from "../../src/core/schedule/clock.js";
import { Plan } from "../../src/core/schedule/plan.js";
import { collect, latch, useRedis } from "../support/guard.js";
import { eventsOf, isRising, RARELY, soon, stateOf, tickRecorder, until } from "../support/schedule.js";

const redis = useRedis();
const FAST = { every: "100ms" };

function restoreMocks() {
  onTestFinished(() => void vi.restoreAllMocks());
}

test("3 schedulers, 100 ticks: 100 runs", async () => {
  const guards = [await redis.open(), await redis.open(), await redis.open()];
  const { ticks, work } = tickRecorder();
  const offers = vi.spyOn(Plan.prototype, "visitAt");
  restoreMocks();
  const jobs = await Promise.all(guards.map((guard) => guard.schedule("job", FAST, work)));
  await expect.poll(() => ticks.length, { timeout: 28_000 }).toBeGreaterThanOrEqual(100);
  await Promise.all(jobs.map((job) => job.stop()));

  // A stalled machine may sleep through a tick, or be late in ending a run. Every tick it saw is accounted for.
  const offered = new Set(offers.mock.results.map(({ value }) => value.tick).filter(Boolean));
  expect(isRising(ticks)).toBe(true);
  expect(ticks.length + (await stateOf(guards[0] as never)).skipped).toBe(offered.size);
});

test.each([0, 35_000])("a slow scheduler is refused a tick that lies %i ms behind the last run", async (delay) => {
  const [quick, slow] = [await redis.open(), await redis.open()];
  const { ticks, work } = tickRecorder();
  const job = await quick.schedule("job", FAST, work);
  await soon(() => ticks).not.toEqual([]);
  await job.stop();
  const ran = [...ticks];

  // As the slow one sees it, with an offer that has not expired: only the cursor stands in its way.
  const tick = (ran.at(-1) as number) - delay;
  const visitAt = vi.spyOn(Plan.prototype, "visitAt").mockImplementation(function (this: Plan) {
    return (this as never as { visit: (...args: number[]) => never }).visit(tick, Date.now() + 20, Date.now() + 60_000);
  });
  restoreMocks();
  await slow.schedule("job", FAST, work);
  await soon(() => visitAt.mock.calls.length).toBeGreaterThan(3);
  expect(ticks).toEqual(ran);
});

test.each([15, 250])("a timer that fires %i ms early starts nothing early, and loses nothing", async (early) => {
  const now = RedisClock.prototype.now;
  vi.spyOn(RedisClock.prototype, "now").mockImplementation(function (this: RedisClock) {
    return now.call(this) + (performance.now() % 40 < 20 ? early : 0);
  });
  restoreMocks();
  const guard = await redis.open();
  const runs: { tick: number; claimedAt: number }[] = [];
  await guard.schedule("job", FAST, ({ tick, fence }) => runs.push({ tick: +tick, claimedAt: fence / 1000 }));
  await soon(() => runs.length).toBeGreaterThan(4);
  expect(isRising(runs.map(({ tick }) => tick))).toBe(true);
  expect(runs.filter(({ tick, claimedAt }) => claimedAt < tick)).toEqual([]);
});

test.each([-3_600_000, 3_600_000])("a machine whose date is off by %i ms ticks by Redis's clock", async (skew) => {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + skew });
  onTestFinished(() => void vi.useRealTimers());
  const { ticks, work } = tickRecorder();
  await (await redis.open()).schedule("job", FAST, work);
  await soon(() => ticks.length).toBeGreaterThan(2);
  expect(isRising(ticks)).toBe(true);
  expect(Math.abs((ticks[0] as number) - vi.getRealSystemTime())).toBeLessThan(30_000);
});

test("an instance is added, then all restart, many times a tick: no tick runs twice", async () => {
  const guards = [await redis.open(), await redis.open()];
  const { ticks, work } = tickRecorder();
  while (ticks.length < 6) {
    const jobs = [];
    for (const guard of guards) jobs.push(await guard.schedule("job", { ...FAST, missed: "latest" }, work));
    await Promise.all(jobs.map((job) => job.stop()));
  }
  expect(isRising(ticks)).toBe(true);
});

test("cron with seconds ticks on the second, and the work can stop its own job", async () => {
  const guard = await redis.open();
  const stopped = latch<number>();
  const job = await guard.schedule("job", { cron: "* * * * * *", timezone: "Asia/Kolkata" }, ({ tick }) => {
    void job.stop().then(() => stopped.open(+tick));
  });
  expect((await stopped.opened) % 1000).toBe(0);
  expect(await stateOf(guard)).toMatchObject({ status: "idle", lastRun: { outcome: "completed" } });
});

test("work that stops its own schedule is recorded", async () => {
  const guard = await redis.open();
  const job = await guard.schedule("job", FAST, (): void => void job.stop());
  await soon(() => stateOf(guard)).toMatchObject({ status: "idle", lastRun: { outcome: "completed" } });
});

test("ticks during a run are skipped, counted once each, and logged once", async () => {
  const guards = [await redis.open(), await redis.open()] as const;
  const finish = latch();
  let runs = 0;
  const startedAt = Date.now();
  for (const guard of guards) await guard.schedule("job", { ...FAST, lease: "2s" }, () => ++runs && finish.opened);
  await soon(async () => (await stateOf(guards[0])).skipped).toBeGreaterThan(5);
  expect((await stateOf(guards[0])).skipped).toBeLessThanOrEqual((Date.now() - startedAt) / 100);
  expect(runs).toBe(1);
  expect((await eventsOf(guards[0])).filter((event) => event === "tick skipped")).toHaveLength(1);
  finish.open();
});

test("overlap: queue keeps the newest tick, and another process runs it when the first stops", async () => {
  const [first, second] = [await redis.open(), await redis.open()];
  const finish = latch();
  const options = { ...FAST, overlap: "queue" } as const;
  const job = await first.schedule("job", options, () => finish.opened);
  await soon(async () => (await stateOf(first)).skipped).toBeGreaterThan(1);
  const stopped = job.stop();
  const { ticks, work } = tickRecorder();
  await second.schedule("job", RARELY, work);
  const { queuedTick, run, skipped } = await stateOf(first);
  expect(Date.parse(queuedTick as string)).toBeGreaterThanOrEqual(
    Date.parse(run?.tick as string) + 100 * (skipped + 1),
  );
  finish.open();
  await stopped;
  await soon(() => ticks).toEqual([Date.parse(queuedTick as string)]);
});

test.each(["skip", "latest"] as const)("missed: %s after downtime", async (missed) => {
  const guard = await redis.open();
  const options = { every: "500ms", missed };
  const job = await guard.schedule("job", options, () => {});
  await job.stop();
  const due = Date.parse((await stateOf(guard)).nextTick as string);
  await until(due + 1050);

  const { ticks, work } = tickRecorder();
  const restartedAt = Date.now();
  await guard.schedule("job", options, work);
  const joinedAt = Date.now();
  await soon(() => ticks).not.toEqual([]);
  expect(ticks[0]).toBeGreaterThan(missed === "skip" ? restartedAt : restartedAt - 500);
  if (missed === "latest") expect(ticks[0]).toBeLessThanOrEqual(joinedAt);
  expect(await eventsOf(guard)).toContain("tick missed");
  expect(guard.warnings).toMatchObject([{ code: "GAP", message: expect.stringContaining('"job" missed') }]);
});

test("a daily tick that falls in a restart of some seconds is run", async () => {
  const guard = await redis.open();
  const due = new Date(Math.ceil(Date.now() / 1000) * 1000 + 1000);
  const options = { cron: `${due.getUTCSeconds()} ${due.getUTCMinutes()} ${due.getUTCHours()} * * *` };
  const { ticks, work } = tickRecorder();
  await (await guard.schedule("job", options, work)).stop();
  await until(+due + 2000);
  await guard.schedule("job", options, work);
  await soon(() => ticks).toEqual([+due]);
  expect(guard.warnings).toEqual([]);
});

test("a failed run is reported, and the schedule goes on", async () => {
  const guard = await redis.open();
  const attempts: number[] = [];
  await guard.schedule("job", FAST, ({ attempt }) => {
    if (attempts.push(attempt) < 3) throw new Error("no luck");
  });
  await soon(() => attempts.slice(0, 4)).toEqual([1, 2, 3, 1]);
  expect(guard.warnings).toMatchObject(
    Array(2).fill({ code: "HANDLER_FAILED", message: 'A run of schedule "job" failed: no luck' }),
  );
});

test("a new timing takes over while the old process lives, and gives way when it stops", async () => {
  const [older, newer] = [await redis.open(), await redis.open()];
  const { ticks, work } = tickRecorder();
  await older.schedule("job", FAST, work);
  await soon(() => ticks).not.toEqual([]);
  const job = await newer.schedule("job", { ...RARELY, missed: "latest" }, work);
  const changedAt = Date.now();
  await until(changedAt + 400);
  expect(ticks.filter((tick) => tick > changedAt)).toEqual([]);
  expect(await stateOf(older)).toMatchObject(RARELY);

  await job.stop();
  await soon(() => ticks.at(-1)).toBeGreaterThan(changedAt);
  expect(isRising(ticks)).toBe(true);
  expect(await stateOf(older)).toMatchObject(FAST);
});

test("the old timing takes over from a newer process that went silent", async () => {
  const older = await redis.open();
  const { guard: newer, proxy } = await redis.openThroughProxy();
  await older.schedule("job", FAST, () => {});
  await newer.schedule("job", { every: "300ms" }, () => {});
  proxy.refuse();
  await soon(() => stateOf(older)).toMatchObject(FAST);
});

test("a change from a rare timing to a frequent one is not silenced", async () => {
  const guard = await redis.open();
  const { ticks, work } = tickRecorder();
  await guard.schedule("job", RARELY, work);
  await guard.schedule("job", FAST, work);
  await soon(() => ticks.length).toBeGreaterThan(1);
});

test("a thousand schedules share timers and script calls, and close stops them all", async () => {
  const guard = await redis.open();
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
  const ran = new Set<number>();
  const before = timers();
  const start = (_: unknown, index: number) =>
    guard.schedule(`job ${index}`, { cron: "* * * * * *" }, () => ran.add(index));
  await Promise.all(Array.from({ length: 1000 }, start));
  await soon(() => ran.size).toBe(1000);
  expect(timers() - before).toBeLessThan(20);
  const claims = (await collect(guard.audit.read())).filter(({ outcome }) => outcome === "claimed");
  expect(new Set(claims.map(({ id }) => id.split("-", 2).join())).size).toBeLessThan(claims.length / 10);
  await guard.close();
  expect(timers() - before).toBeLessThan(2);
  expect(guard.warnings).toEqual([]);
});
