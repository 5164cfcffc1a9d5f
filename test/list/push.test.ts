import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { push } from "../../src/core/list/push.js";
import { Connection, type ConnectionOptions } from "../../src/core/redis/connection.js";
import { startProxy } from "../support/proxy.js";
import { startRedis, type TestRedis } from "../support/redis.js";

let redis: TestRedis;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());

async function open(options?: ConnectionOptions) {
  const proxy = await startProxy(redis.port);
  const connection = await Connection.open(proxy.url, options);
  onTestFinished(async () => {
    await connection.close();
    await proxy.stop();
  });
  return { proxy, connection };
}

const numbered = (count: number) => Array.from({ length: count }, (_, index) => `<${index}>`);
const stored = (list: string) => redis.client.lrange(list, 0, -1);

test("values arrive exactly, on the side asked for", async () => {
  const { connection } = await open();
  const values = ["", " a\r\n", '{ "id": 820982911946154508 }', "\uFEFF😀\0"];
  await push(connection, "right", values, { side: "right" });
  await push(connection, "left", values);
  expect(await stored("right")).toEqual(values);
  expect(await stored("left")).toEqual(values.toReversed());
});

test("each row has the length after its batch of 100", async () => {
  const { connection } = await open();
  const rows = await push(connection, "long", numbered(5050), { side: "right" });
  expect(rows[0]).toEqual({ isSuccess: true, message: "Pushed.", request: "<0>", listLength: 100 });
  expect([99, 100, 4999, 5000].map((index) => rows[index]?.listLength)).toEqual([100, 200, 5000, 5050]);
  expect(await stored("long")).toEqual(numbered(5050));
});

test("no values send nothing", async () => {
  const { connection } = await open();
  await connection.close();
  expect(await push(connection, "none", [])).toEqual([]);
});

test("a bad first row fails the call, and a later one only itself", async () => {
  const { connection } = await open();
  await expect(push(connection, "bad", [7, "a"] as never)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  await expect(push(connection, "bad", "ab" as never)).rejects.toThrow(/array of strings/);
  expect(await stored("bad")).toEqual([]);
  const rows = await push(connection, "bad", ["a", null, "\ud800", "b"] as never, { side: "right" });
  expect(rows.map(({ isSuccess }) => isSuccess)).toEqual([true, false, false, true]);
  expect(rows[1]).toMatchObject({ request: null, listLength: null, message: expect.stringMatching(/got null/) });
  expect(await stored("bad")).toEqual(["a", "b"]);
});

test("a failed first command fails the call before another is sent", async () => {
  const { connection } = await open();
  await redis.client.set("text", "x");
  await redis.client.config("RESETSTAT");
  await expect(push(connection, "text", numbered(500))).rejects.toMatchObject({ code: "WRONG_TYPE" });
  expect(await redis.client.info("commandstats")).toContain("cmdstat_lpush:calls=1,");
  const rows = await push(connection, "text", numbered(500), { failFast: false });
  expect(new Set(rows.map(({ code }) => code))).toEqual(new Set(["WRONG_TYPE"]));
});

/** Runs `fault` just before the second command leaves, and `cure` once that has settled. */
function atSecondCommand(connection: Connection, fault: () => unknown, cure: () => unknown) {
  const call = connection.callPipelined.bind(connection);
  let count = 0;
  connection.callPipelined = async (command, args) => {
    if (++count !== 2) return call(command, args);
    await fault();
    return call(command, args).finally(cure);
  };
}

test("a rejected batch fails together and the rest go on", async () => {
  const { connection } = await open();
  const limit = (bytes: string) => () => redis.client.config("SET", "maxmemory", bytes);
  atSecondCommand(connection, limit("1"), limit("0"));
  const rows = await push(connection, "rejected", numbered(6), { batchSize: 2, side: "right" });
  expect(rows.map(({ listLength }) => listLength)).toEqual([2, 2, null, null, 4, 4]);
  expect(rows[2]).toMatchObject({ code: "OUT_OF_MEMORY", outcomeUnknown: false });
});

test("a batch that times out says its outcome is unknown and the rest go on", async () => {
  const { connection, proxy } = await open({ timeout: "1s" });
  atSecondCommand(connection, proxy.silence, () => proxy.silence(false));
  const rows = await push(connection, "slow", numbered(6), { batchSize: 2, side: "right" });
  expect(rows.map(({ isSuccess }) => isSuccess)).toEqual([true, true, false, false, true, true]);
  expect(rows[3]).toMatchObject({ code: "TIMEOUT", outcomeUnknown: true, message: expect.stringMatching(/unknown/) });
  expect(await stored("slow")).toEqual(["<0>", "<1>", "<4>", "<5>"]);
});

test("a lost reply stops the call, doubles nothing, and the rows say what was sent", async () => {
  const { connection, proxy } = await open();
  proxy.loseNext("reply", "<1>");
  const error = await push(connection, "lost", numbered(3), { batchSize: 1, side: "right" }).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "REDIS_UNAVAILABLE", outcomeUnknown: true });
  expect(error.value).toMatchObject([
    { isSuccess: true },
    { isSuccess: false, outcomeUnknown: true, message: expect.stringMatching(/outcome is unknown/) },
    { isSuccess: false, outcomeUnknown: false, message: expect.stringMatching(/Not sent/) },
  ]);
  await connection.ping();
  expect(await stored("lost")).toEqual(["<0>", "<1>"]);
});
