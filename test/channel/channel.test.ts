import { expect, test } from "vitest";
import type { ChannelGap, Guard, ListenOptions, OnceguardError } from "../../src/index.js";
import { latch, useRedis } from "../support/guard.js";

const redis = useRedis();
const PATIENTLY = { timeout: 10_000 };

async function record(guard: Guard, name: string, options?: ListenOptions) {
  const heard: string[] = [];
  const listener = await guard.channel(name).listen((text, { channel }) => heard.push(`${channel}=${text}`), options);
  return { heard, listener };
}

const gapsIn = (warnings: OnceguardError[]) =>
  warnings.filter(({ code }) => code === "GAP").map(({ value }) => value as ChannelGap);

test("a listener is subscribed when it returns, and gets exact strings in order", async () => {
  const guard = await redis.open();
  const heard: string[] = [];
  await guard.channel("exact").listen((text) => heard.push(text));
  const messages = ["", " a\r\n", "\uFEFF😀\0", ...Array.from({ length: 3000 }, (_, index) => `${index}.0`)];
  const rows = await guard.channel("exact").publish(messages);
  expect(rows[1]).toEqual({ isSuccess: true, message: "Published.", request: " a\r\n", subscriberCount: 1 });
  await expect.poll(() => heard, PATIENTLY).toEqual(messages);
});

test("a message that is not UTF-8 is reported with its bytes, and reaches no handler", async () => {
  const guard = await redis.open();
  const { heard, listener } = await record(guard, "bytes");
  for (const message of [Buffer.from([0xe9]), "\uFFFD"]) await redis.server.client.publish("bytes", message);
  await expect.poll(() => heard, PATIENTLY).toEqual(["bytes=\uFFFD"]);
  expect(gapsIn(guard.warnings)).toEqual([{ reason: "not-utf8", dropped: 1, base64: "6Q==" }]);
  expect(listener.dropped).toBe(1);
});

test("no subscribers is a success, and a bad later row fails alone", async () => {
  const channel = (await redis.open()).channel("empty");
  expect(await channel.publish([])).toEqual([]);
  expect(await channel.publish(["a", 5, "b"] as never)).toMatchObject([
    { isSuccess: true, subscriberCount: 0 },
    { isSuccess: false, subscriberCount: null, request: 5 },
    { isSuccess: true, subscriberCount: 0 },
  ]);
  await expect(channel.publish([5, "a"] as never)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
});

test("a pattern names the channel it matched, and the channel prefix is literal and hidden", async () => {
  const guard = await redis.open({ channelPrefix: "[a]*:" });
  const { heard } = await record(guard, "orders.*", { pattern: true });
  await redis.server.client.publish("ab:orders.other", "0");
  await redis.server.client.publish("[a]*:orders.new", "1");
  await guard.channel("orders.paid").publish(["2"]);
  await expect.poll(() => heard, PATIENTLY).toEqual(["orders.new=1", "orders.paid=2"]);
});

test("sharded messages reach sharded listeners only", async ({ skip }) => {
  skip((await redis.server.client.command("INFO", "SSUBSCRIBE"))[0] === null, "needs Redis 7");
  const guard = await redis.open();
  const { heard } = await record(guard, "shard", { sharded: true });
  await guard.channel("shard").publish(["plain"]);
  await guard.channel("shard").publish(["sharded"], { sharded: true });
  await expect.poll(() => heard, PATIENTLY).toEqual(["shard=sharded"]);
  await expect(record(guard, "shard", { sharded: true, pattern: true })).rejects.toThrow(/no patterns/);
});

test("a server without sharded channels says which version has them", async ({ skip }) => {
  skip((await redis.server.client.command("INFO", "SSUBSCRIBE"))[0] !== null, "needs Redis 6");
  const guard = await redis.open();
  const refusal = { code: "INVALID_ARGUMENT", message: expect.stringContaining("need Redis 7") };
  await expect(guard.channel("shard").publish(["a"], { sharded: true })).rejects.toMatchObject(refusal);
  await expect(record(guard, "shard", { sharded: true })).rejects.toMatchObject(refusal);
});

test("after five reconnects one publish is one message, and each gap was reported", async () => {
  const { guard, proxy } = await redis.openThroughProxy();
  const { heard } = await record(guard, "again");
  for (let breaks = 1; breaks <= 5; breaks++) {
    proxy.cut();
    await expect.poll(() => gapsIn(guard.warnings), PATIENTLY).toHaveLength(breaks);
  }
  await guard.channel("again").publish(["once", "end"]);
  await expect.poll(() => heard, PATIENTLY).toEqual(["again=once", "again=end"]);
});

test("a silent socket is noticed by the heartbeat alone, and the gap covers the silence", async () => {
  const { guard, proxy } = await redis.openThroughProxy({ heartbeat: "300ms", timeout: "1h" });
  const { heard } = await record(guard, "silent");
  proxy.silence();
  const silentAt = Date.now();
  await expect.poll(() => guard.warnings[0]?.message, PATIENTLY).toMatch(/did not answer within 300ms/);
  proxy.silence(false);
  await expect.poll(() => gapsIn(guard.warnings), PATIENTLY).toMatchObject([{ reason: "disconnected" }]);
  expect((gapsIn(guard.warnings)[0] as { from: Date }).from.getTime()).toBeLessThanOrEqual(silentAt);
  await redis.server.client.publish("silent", "back");
  await expect.poll(() => heard, PATIENTLY).toEqual(["silent=back"]);
});

test.each([
  [{ maxBuffered: 4 }, 5],
  [{ maxBufferedSize: "1kb" }, 3],
  [{ maxBuffered: 4, concurrency: 3 }, 7],
])("with %j a stuck handler gets %i of 20 messages, and the rest are counted", async (options, kept) => {
  const guard = await redis.open();
  const gate = latch();
  const heard: number[] = [];
  const listener = await guard.channel("busy").listen(async (text) => {
    await gate.opened;
    heard.push(Number(text));
  }, options);
  await guard.channel("busy").publish(Array.from({ length: 20 }, (_, index) => String(index).padEnd(400)));
  await expect.poll(() => listener.dropped, PATIENTLY).toBe(20 - kept);
  gate.open();
  await listener.stop({ drain: true });
  expect(heard).toEqual([...Array(kept).keys()]);
  const reported = gapsIn(guard.warnings).map((gap) => (gap.reason === "overflow" ? gap.dropped : Number.NaN));
  expect(reported.reduce((sum, count) => sum + count)).toBe(20 - kept);
});

test("stop lets the running handler finish and reports what was still waiting", async () => {
  const guard = await redis.open();
  const gate = latch();
  const heard: string[] = [];
  const handler = (text: string) => gate.opened.then(() => heard.push(text));
  const listener = await guard.channel("stop").listen(handler, { maxBuffered: 2 });
  await guard.channel("stop").publish(["a", "b", "c", "overflow"]);
  await expect.poll(() => listener.dropped, PATIENTLY).toBe(1);
  const stopped = listener.stop();
  await expect.poll(() => redis.server.client.pubsub("NUMSUB", "stop"), PATIENTLY).toEqual(["stop", 0]);
  gate.open();
  await stopped;
  expect(heard).toEqual(["a"]);
  expect(gapsIn(guard.warnings).at(-1)).toEqual({ reason: "stopped", dropped: 2 });
});

test("a handler can stop its listener", async () => {
  const channel = (await redis.open()).channel("own stop");
  const listener = await channel.listen((): void => void listener.stop());
  await channel.publish(["a"]);
  await expect(listener.done).resolves.toBeUndefined();
});

test("a handler that throws is reported and the next message still arrives", async () => {
  const guard = await redis.open();
  const warnings: OnceguardError[] = [];
  await guard
    .channel("throws")
    .listen((text) => Promise.reject(new Error(text)), { onWarning: (w) => warnings.push(w) });
  await guard.channel("throws").publish(["a", "b"]);
  await expect.poll(() => warnings.map(({ value }) => value), PATIENTLY).toEqual(["a", "b"]);
  expect(warnings[0]?.code).toBe("HANDLER_FAILED");
});

test("it needs only Pub/Sub commands, and ends with the error when its user is refused", async () => {
  await redis.server.client.acl(
    "SETUSER",
    "reader",
    "on",
    ">pw",
    "resetchannels",
    "&allowed",
    "+subscribe",
    "+publish",
  );
  const guard = await redis.open({}, `redis://reader:pw@127.0.0.1:${redis.server.port}`);
  await expect(record(guard, "forbidden")).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
  const { listener } = await record(guard, "allowed");
  expect(await guard.channel("allowed").publish(["a"])).toMatchObject([{ subscriberCount: 1 }]);
  await redis.server.client.acl("DELUSER", "reader");
  await expect(listener.done).rejects.toMatchObject({ code: "AUTH_FAILED" });
});

test("closing the guard stops its listeners", async () => {
  const guard = await redis.open();
  const { listener } = await record(guard, "closing");
  await guard.close();
  await listener.done;
  await expect(record(guard, "closing")).rejects.toMatchObject({ code: "CLOSED" });
  expect(guard.warnings).toEqual([]);
});
