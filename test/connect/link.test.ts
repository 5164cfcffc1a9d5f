import { inspect } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Connection, type ConnectionOptions } from "../../src/core/redis/connection.js";
import { startProxy } from "../support/proxy.js";
import { startRedis, type TestRedis } from "../support/redis.js";

let redis: TestRedis;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());

async function throughProxy(options?: ConnectionOptions, login = "") {
  const proxy = await startProxy(redis.port);
  const connection = await Connection.open(`redis://${login}127.0.0.1:${proxy.port}`, options);
  onTestFinished(async () => {
    await connection.close();
    await proxy.stop();
  });
  return { proxy, connection };
}

test("a command whose reply is lost is reported as unknown and not sent again", async () => {
  const { proxy, connection } = await throughProxy();
  proxy.loseNext("reply", "INCR");
  await expect(connection.call("INCR", ["lost"])).rejects.toMatchObject({
    code: "REDIS_UNAVAILABLE",
    outcomeUnknown: true,
  });
  expect(await connection.callBuffer("GET", ["lost"])).toEqual(Buffer.from("1"));
});

test("commands issued during a break wait for the link and keep their order", async () => {
  const { proxy, connection } = await throughProxy();
  proxy.refuse();
  await connection.ping().catch(() => {});
  const replies = Promise.all([1, 2, 3].map((n) => connection.call("RPUSH", ["waiting", n])));
  setTimeout(() => proxy.refuse(false), 100);
  expect(await replies).toEqual([1, 2, 3]);
});

test("a command that gave up waiting is never sent later", async () => {
  const { proxy, connection } = await throughProxy({ timeout: "300ms" });
  proxy.refuse();
  await connection.ping().catch(() => {});
  await expect(connection.call("SET", ["late", "1"])).rejects.toMatchObject({
    code: "REDIS_UNAVAILABLE",
    outcomeUnknown: false,
  });
  proxy.refuse(false);
  await expect.poll(() => connection.call("EXISTS", ["late"]), { timeout: 10_000 }).toBe(0);
});

test("a silent socket times out and is replaced", async () => {
  const { proxy, connection } = await throughProxy({ timeout: "500ms" });
  const before = await connection.call("CLIENT", ["ID"]);
  proxy.silence();
  await expect(connection.call("PING", [])).rejects.toMatchObject({ code: "TIMEOUT", outcomeUnknown: true });
  await expect.poll(() => redis.client.client("LIST", "ID", before as number)).toBe("");
  proxy.silence(false);
  expect(await connection.call("CLIENT", ["ID"])).not.toBe(before);
});

test("a stall of this process is not taken for a time-out", async () => {
  const connection = await Connection.open(redis.url, { timeout: "200ms" });
  onTestFinished(() => connection.close());
  const reply = connection.call("PING", []);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
  expect(await reply).toBe("PONG");
});

test("a blocking command may outlast the time-out", async () => {
  const { connection } = await throughProxy({ timeout: "500ms" });
  const blocking = await connection.dedicated();
  const blocked = blocking.call("BRPOPLPUSH", ["nothing", "else", 0.8]);
  await connection.ping();
  expect(await blocked).toBeNull();
});

test("writes made during a WAIT share the next, so a missing replica costs two time-outs and not one each", async () => {
  const { connection } = await throughProxy({});
  await redis.client.config("RESETSTAT");
  const write = () => connection.callReplicated("INCR", ["shared-wait"], { replicas: 1, waitMs: 50 });
  const eight = Array.from({ length: 8 }, (_, index) => ({ reply: index + 1, acknowledged: 0 }));
  expect(await Promise.all(eight.map(write))).toEqual(eight);
  expect(await redis.client.info("commandstats")).toContain("cmdstat_wait:calls=2,");
});

test("credentials rejected after a reconnect are reported at once", async () => {
  await redis.client.acl("SETUSER", "rotated", "on", ">old", "~*", "+@all");
  const { proxy, connection } = await throughProxy({ timeout: "1m" }, "rotated:old@");
  await redis.client.acl("SETUSER", "rotated", "resetpass", ">new");
  proxy.cut();
  await connection.ping().catch(() => {});
  await expect(connection.ping()).rejects.toMatchObject({ code: "AUTH_FAILED", outcomeUnknown: false });
});

test("faults raised inside a script keep their code, and no error shows an argument", async () => {
  await redis.client.acl("SETUSER", "scripted", "on", ">pw", "~*", "+@all", "-hset");
  const { connection } = await throughProxy({}, "scripted:pw@");
  await redis.client.set("text", "x");
  const script = (source: string) => connection.call("EVAL", [source, 1, "text", "PAYLOAD"]).catch((error) => error);
  const errors = [
    await script("return redis.call('LPUSH', KEYS[1], ARGV[1])"),
    await script("return redis.call('HSET', KEYS[1], 'f', ARGV[1])"),
    await redis.client.config("SET", "maxmemory", "1").then(() => script("return redis.call('SET', KEYS[1], ARGV[1])")),
    await redis.client.config("SET", "maxmemory", "0").then(() => script("error('broken')")),
    await connection.call("NOSUCH", ["PAYLOAD"]).catch((error) => error),
    await connection.call("EVALSHA", ["0".repeat(40), 0, "PAYLOAD"]).catch((error) => error),
  ];
  expect(errors.map(({ code, outcomeUnknown }) => [code, outcomeUnknown])).toEqual([
    ["WRONG_TYPE", false],
    ["PERMISSION_DENIED", false],
    ["OUT_OF_MEMORY", false],
    ["REDIS_ERROR", true],
    ["REDIS_ERROR", false],
    ["REDIS_ERROR", false],
  ]);
  expect(errors[5].message).toContain("NOSCRIPT");
  expect(inspect(errors, { showHidden: true, depth: 9 })).not.toContain("PAYLOAD");
});

test.each(["CROSSSLOT", "ERR CROSSSLOT"])("a proxy's %s names the option that it needs", async (start) => {
  const { connection } = await throughProxy();
  const refused = connection.call("EVAL", ["return { err = ARGV[1] }", 0, `${start} Keys in request don't hash`]);
  await expect(refused).rejects.toMatchObject({ code: "INVALID_ADDRESS", message: expect.stringMatching(/sharded/) });
});

test("close fails what is waiting, and ends subscriptions and dedicated connections", async () => {
  const { proxy, connection } = await throughProxy({ timeout: "1m" });
  await connection.subscribe(["closing"], { onMessage() {}, onDown() {}, onUp() {} });
  const blocked = (await connection.dedicated()).call("BRPOPLPUSH", ["nothing", "else", 60]).catch((error) => error);
  proxy.loseNext("request", "PING");
  await connection.ping().catch(() => {});
  const waiting = connection.ping().catch((error) => error);
  await connection.close();
  expect(await blocked).toMatchObject({ code: "CLOSED", outcomeUnknown: true });
  expect(await waiting).toMatchObject({ code: "CLOSED", outcomeUnknown: false });
  await expect(connection.ping()).rejects.toMatchObject({ code: "CLOSED" });
  await expect
    .poll(async () =>
      String(await redis.client.client("LIST"))
        .trim()
        .split("\n"),
    )
    .toHaveLength(1);
});
