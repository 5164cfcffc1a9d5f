import { expect, test, vi } from "vitest";
import { collect, useRedis } from "../support/guard.js";

const redis = useRedis();

test.each([
  ["request", "once.claim", "30d"],
  ["reply", "once.claim", "30d"],
  ["request", "once.complete", "30d"],
  ["reply", "once.complete", "30d"],
  ["reply", "once.complete", "0s"],
] as const)("the %s of %s is lost (keep %s): the call settles as its own", async (lose, action, keep) => {
  const { guard, proxy } = await redis.openThroughProxy();
  await guard.once("loads the script", () => {});
  const lost = proxy.loseNext(lose, action);
  const work = vi.fn(({ attempt }) => attempt);
  expect(await guard.once("a", work, { keep })).toEqual({ status: "ran", value: 1 });
  await lost;
  expect(work).toHaveBeenCalledOnce();
  expect((await collect(guard.audit.read({ key: "a" }))).map(({ outcome }) => outcome)).toEqual([
    "claimed",
    "completed",
  ]);
});

test.each(["refuse", "silence"] as const)("when Redis cannot answer (%s), the work does not run", async (fault) => {
  const { guard, proxy } = await redis.openThroughProxy({ timeout: "300ms" });
  await guard.once("opens the namespace", () => {});
  proxy[fault]();
  const work = vi.fn();
  const outcomes = await Promise.allSettled(Array.from({ length: 2000 }, (_, n) => guard.once(n, work)));
  expect(outcomes.filter(({ reason }) => !/REDIS_UNAVAILABLE|TIMEOUT/.test(reason?.code))).toEqual([]);
  expect(work).not.toHaveBeenCalled();
  proxy[fault](false);
  await expect.poll(() => guard.once("later", work), { timeout: 10_000 }).toMatchObject({ status: "ran" });
});

test("a claim that was granted unheard is given back when Redis returns", async () => {
  const { guard, proxy } = await redis.openThroughProxy({ timeout: "300ms" });
  const watcher = await redis.open();
  await guard.once("loads the script", () => {});
  void proxy.loseNext("reply", "once.claim").then(() => proxy.refuse());
  await expect(guard.once("a", () => 1, { onCrash: "hold" })).rejects.toMatchObject({ outcomeUnknown: true });
  expect(await watcher.once.inspect("a")).toMatchObject({ status: "running" });
  proxy.refuse(false);
  await expect.poll(() => watcher.once("a", () => 2), { timeout: 10_000 }).toEqual({ status: "ran", value: 2 });
});

test("a result that cannot be recorded in time reaches the caller, and Redis when it returns", async () => {
  const { guard, proxy } = await redis.openThroughProxy({ timeout: "300ms" });
  const work = () => {
    proxy.refuse();
    return "charged";
  };
  await expect(guard.once("a", work, { lease: "1s" })).rejects.toMatchObject({
    code: "NOT_RECORDED",
    value: "charged",
  });
  proxy.refuse(false);
  const watcher = await redis.open();
  await expect
    .poll(() => watcher.once.inspect("a"), { timeout: 10_000 })
    .toMatchObject({ status: "done", value: "charged" });
});

test("an outage shorter than the lease does not disturb a completion", async () => {
  const { guard, proxy } = await redis.openThroughProxy({ timeout: "200ms" });
  const outcome = await guard.once("a", () => {
    proxy.refuse();
    setTimeout(() => proxy.refuse(false), 1000);
    return 1;
  });
  expect(outcome).toEqual({ status: "ran", value: 1 });
});

test("a claim that a frozen Redis reads only after its caller has gone is not granted", async () => {
  const [guard, watcher] = [await redis.open({ timeout: "300ms", connectTimeout: "300ms" }), await redis.open()];
  await guard.once("loads the script", () => {});
  process.kill(redis.server.pid(), "SIGSTOP");
  const error = await guard.once("a", () => 1, { onCrash: "hold" }).catch((error) => error);
  await guard.close({ wait: "0s" });
  process.kill(redis.server.pid(), "SIGCONT");
  expect(error).toMatchObject({ outcomeUnknown: true, message: expect.not.stringContaining("not sent") });
  expect(await watcher.once("a", ({ attempt }) => attempt)).toEqual({ status: "ran", value: 1 });
});

test("a call that waited behind others and never left does not say that its outcome is unknown", async () => {
  const { guard, proxy } = await redis.openThroughProxy({ timeout: "200ms" });
  await guard.once("opens the namespace", () => {});
  proxy.silence();
  const errors = await Promise.all(
    Array.from({ length: 3000 }, (_, n) => guard.once(n, () => {}).catch((error) => error)),
  );
  const saysSo = ({ message }) => /outcome is unknown|may have taken effect/.test(message);
  expect(errors.filter((error) => saysSo(error) !== error.outcomeUnknown)).toEqual([]);
  expect(new Set(errors.map(({ outcomeUnknown }) => outcomeUnknown))).toEqual(new Set([true, false]));
});
