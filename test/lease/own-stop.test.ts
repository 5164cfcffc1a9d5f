// Work that waits for something which in turn waits for that work.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { latch, useRedis } from "../support/guard.js";
import { startGuardProcess } from "../support/process.js";
import { depthOf, soon } from "../support/queue.js";
import { stateOf } from "../support/schedule.js";

const redis = useRedis();

test.for(["stop", "close"])("handlers that await %s() are acknowledged, and the rest stays", async (how) => {
  const [guard, watcher] = [await redis.open(), await redis.open()];
  const jobs = guard.list(redis.namespace());
  await jobs.push(["a", "b", "c"]);
  const [ended, both] = [[] as string[], latch()];
  const handle = async (value: string) => {
    if (value === "b") both.open();
    await both.opened;
    await (how === "stop" ? consumer.stop() : guard.close({ wait: "1h" }));
    ended.push(value);
  };
  const consumer = await jobs.consume(handle, { concurrency: 2 });
  await consumer.done;
  expect(ended.sort()).toEqual(["a", "b"]);
  expect(await watcher.list(jobs.name).depth()).toEqual(depthOf({ waiting: 1 }));
  expect(guard.warnings).toEqual([]);
});

test.for(["stop", "close"])("a tick that awaits %s() is recorded", async (how) => {
  const [guard, watcher] = [await redis.open(), await redis.open()];
  const job = await guard.schedule("job", { every: "100ms" }, async () => {
    await sleep(1);
    await (how === "stop" ? job.stop() : guard.close({ wait: "1h" }));
  });
  await soon(() => stateOf(watcher)).toMatchObject({ status: "idle", lastRun: { outcome: "completed" } });
});

test("a listener's handler can await its stop()", async () => {
  const channel = (await redis.open()).channel(redis.namespace());
  const listener = await channel.listen(() => listener.stop());
  await channel.publish(["a"]);
  await expect(listener.done).resolves.toBeUndefined();
});

test("once work that awaits close() is recorded all the same, and its process ends", async () => {
  const child = startGuardProcess(
    redis.server.url,
    { namespace: redis.namespace() },
    `say(await guard.once("a", async () => { await guard.close({ wait: "50ms" }); return "x".repeat(10_000).length; }));`,
  );
  expect(await child.hear()).toEqual({ status: "ran", value: 10_000 });
  expect(await child.exited).toEqual([0, null]);
  expect(await (await redis.open()).once("a", () => 2)).toEqual({ status: "duplicate", value: 10_000 });
});

test("a handler that outlasts close() is still acknowledged", async () => {
  const [guard, watcher] = [await redis.open(), await redis.open()];
  const [started, finish, name] = [latch(), latch(), redis.namespace()];
  await guard.list(name).push(["a"]);
  await guard.list(name).consume(() => {
    started.open();
    return finish.opened;
  });
  await started.opened;
  await guard.close({ wait: "0s" });
  finish.open();
  await soon(() => watcher.list(name).depth()).toEqual(depthOf());
});

test("join inside a handler of its own key adds to the next batch, and does not wait for it", async () => {
  const chat = (await redis.open()).gather("chat");
  const seen: unknown[] = [];
  const handle = async ({ key, values }) => {
    seen.push(values);
    await sleep(1);
    if (values[0] === "hi") seen.push(await chat.join(key, "again", handle, { quiet: "10ms" }));
  };
  await chat.join("ann", "hi", handle, { quiet: "10ms" });
  await chat.join("ann", "bye", handle, { quiet: "500ms" });
  expect(seen).toEqual([["hi"], { status: "merged" }, ["again", "bye"]]);
});
