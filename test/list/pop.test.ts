import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { Connection } from "../../src/core/redis/connection.js";
import { block } from "../support/block.js";
import { useRedis } from "../support/guard.js";
import { depthOf } from "../support/queue.js";

const redis = useRedis();
const latin1 = Buffer.from("café", "latin1");

function spyOnCalls() {
  const spy = vi.spyOn(Connection.prototype, "callPipelined");
  onTestFinished(() => spy.mockRestore());
  return spy;
}

async function fill(list: string, count: number) {
  const values = Array.from({ length: count }, (_, index) => ` ${index}\n`);
  await redis.server.client.lpush(list, ...values);
  return values;
}

test("takes one value from the right unless told otherwise", async () => {
  const guard = await redis.open();
  await redis.server.client.rpush("sides", "a", "b", "c", "");
  expect(await guard.list("sides").pop()).toEqual([""]);
  expect(await guard.list("sides").pop({ side: "left", max: 2 })).toEqual(["a", "b"]);
  expect(await guard.list("sides").pop({ max: 100 })).toEqual(["c"]);
  expect(await guard.list("sides").pop({ max: 100 })).toEqual([]);
});

test("takes no more than max, and at most 100 in a command", async () => {
  const guard = await redis.open();
  const values = await fill("many", 1000);
  const sent = spyOnCalls();
  expect(await guard.list("many").pop({ max: 950 })).toEqual(values.slice(0, 950));
  expect(sent.mock.calls.map(([, args]) => args[1])).toEqual([...Array(9).fill(100), 50]);
  expect(await guard.list("many").pop({ max: Number.MAX_SAFE_INTEGER })).toEqual(values.slice(950));
});

test("pops singly where the server takes no count, as Redis 6.0 does not", async () => {
  const guard = await redis.open();
  const values = await fill("old", 250);
  const call = Connection.prototype.callPipelined;
  // One argument too many draws the reply that Redis 6.0 gives to a count.
  spyOnCalls().mockImplementation(function (this: Connection, command, args, asBytes) {
    return call.call(this, command, args.length > 1 ? [...args, "extra"] : args, asBytes);
  });
  expect(await guard.list("old").pop({ max: 130 })).toEqual(values.slice(0, 130));
  expect(await guard.list("old").pop({ max: 500 })).toEqual(values.slice(130));
});

test("values removed before a fault reach the caller with the error", async () => {
  const { guard, proxy } = await redis.openThroughProxy();
  const values = await fill("broken", 200);
  proxy.loseNext("request", "\r\n50\r\n");
  const error = await guard
    .list("broken")
    .pop({ max: 150 })
    .catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "REDIS_UNAVAILABLE", outcomeUnknown: true });
  expect(error.value).toEqual(values.slice(0, 100));
  expect(await redis.server.client.llen("broken")).toBe(100);
});

test("another type of key and a bad max are refused", async () => {
  const guard = await redis.open();
  await redis.server.client.set("text", "x");
  await expect(guard.list("text").pop({ max: 5 })).rejects.toMatchObject({ code: "WRONG_TYPE" });
  await expect(guard.list("text").pop({ max: 0 })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
});

test("bytes that are not UTF-8 become dead letters, and do not count towards max", async () => {
  const guard = await redis.open();
  const list = guard.list("bytes");
  await redis.server.client.lpush("bytes", latin1, "a", latin1, "\uFFFD", "b");
  await expect(list.peek()).rejects.toMatchObject({ code: "WRONG_TYPE", value: latin1 });
  expect(await list.pop({ max: 2 })).toEqual(["a", "\uFFFD"]);
  expect(guard.warnings).toMatchObject(Array(2).fill({ code: "WRONG_TYPE", value: latin1 }));
  expect(await guard.queues()).toMatchObject([{ name: "bytes", ...depthOf({ waiting: 1, dead: 2 }) }]);
  expect((await list.deadLetters.list()).letters[0]).toMatchObject({ base64: latin1.toString("base64") });
  await list.deadLetters.requeue("all");
  expect(await redis.server.client.lrangeBuffer("bytes", 0, 1)).toEqual([latin1, latin1]);
});

test("where no dead letter can be stored, pop fails and the warning has the bytes", async () => {
  await redis.server.client.acl("SETUSER", "popper", "on", ">pw", "~only", "+rpop");
  const guard = await redis.open({}, `redis://popper:pw@127.0.0.1:${redis.server.port}`);
  await redis.server.client.lpush("only", "a", latin1, "b");
  await expect(guard.list("only").pop({ max: 5 })).rejects.toMatchObject({ code: "WRONG_TYPE", value: ["a", "b"] });
  expect(guard.warnings).toMatchObject([{ value: latin1 }]);
});

test("a pop loses nothing to a stall that outlasts the time-out", async () => {
  const list = (await redis.open({ timeout: "200ms" })).list(redis.namespace());
  const values = Array.from({ length: 100 }, (_, n) => String(n).padEnd(100_000, "x"));
  await redis.server.client.lpush(list.name, ...values);
  const popping = list.pop({ max: 100 });
  await new Promise(process.nextTick);
  block(600);
  expect(await popping).toEqual(values);
});

test("a pop loses nothing to a link on which its reply takes several time-outs", async () => {
  // Passes on 64 kB every 20 ms.
  const slow = createServer((client) => {
    const upstream = connect(redis.server.port, "127.0.0.1");
    client.on("error", () => {}).pipe(upstream);
    upstream.on("data", (chunk) => {
      client.write(chunk);
      upstream.pause();
      setTimeout(() => upstream.resume(), 20);
    });
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void slow.close());
  await once(slow, "listening");
  const guard = await redis.open({ timeout: "500ms" }, `redis://127.0.0.1:${slow.address().port}`);
  const values = Array.from({ length: 100 }, (_, n) => String(n).padEnd(50_000, "x"));
  await redis.server.client.lpush(redis.namespace(), ...values);
  expect(await guard.list(redis.namespace()).pop({ max: 100 })).toEqual(values);
});
