import { expect, test } from "vitest";
import { add } from "../src/core/delivery/add.js";
import { DeliveryQueue } from "../src/core/delivery/queue.js";
import { Engine } from "../src/core/engine/engine.js";
import { newToken } from "../src/core/lease/token.js";
import { Connection } from "../src/core/redis/connection.js";
import { decodeResult, encodeResult } from "../src/core/result.js";
import { Session } from "../src/core/session.js";
import { fingerprintOf } from "../src/index.js";
import { useRedis } from "./support/guard.js";
import { soon } from "./support/queue.js";
import { serve } from "./support/service.js";

const redis = useRedis();

class Box {
  constructor(readonly inner: unknown) {}
}

function nested(levels: number, wrap = (inner: unknown): unknown => ({ inner })) {
  let value: unknown = 1;
  for (let level = 0; level < levels; level++) value = wrap(value);
  return value;
}
const nestedJson = (levels: number, inner = "1") => '{"a":'.repeat(levels) + inner + "}".repeat(levels);
/** Lists in lists, as the result encoder writes them. */
const encoded = (levels: number) => `~${JSON.stringify([...Array.from({ length: levels }, (_, at) => [at + 1]), 1])}`;

const TOO_DEEP = { code: "LIMIT_EXCEEDED", message: expect.stringContaining("more than 500 levels") };
const item = { keyPrefix: "deep", itemId: 1, keySuffix: "done" };

test.each([501, 3000, 50_000])("a value of %i levels is refused wherever one is taken", async (levels) => {
  const guard = await redis.open();
  const value = nested(levels);
  const calls = [
    () => guard.gather("chat").add("k", value),
    () => guard.route("orders").accept({ ids: ["a"], body: Buffer.from(""), head: value }),
    () => guard.track({ action: "update", ...item, updateValue: value }),
    () => guard.track({ action: "update", ...item, updateValue: nestedJson(levels, "12345678901234567") }),
    () => guard.track({ action: "add", ...item, parentExecution: value }),
    () => guard.once("k", () => 1, { fingerprint: value }),
    async () => fingerprintOf(value),
  ];
  for (const call of calls) await expect(call()).rejects.toMatchObject(TOO_DEEP);

  await guard.once("k", () => value);
  expect(await guard.once("k", () => 2)).toMatchObject({ status: "duplicate", omitted: TOO_DEEP.message });
});

test.each([
  ["lists", (inner) => [inner]],
  ["maps", (inner) => new Map([[1, inner]])],
  ["sets", (inner) => new Set([inner])],
  ["instances", (inner) => new Box(inner)],
])("500 levels of %s are stored, and 501 are not", (_, wrap) => {
  expect(decodeResult(encodeResult(nested(500, wrap)))).toEqual({ value: expect.any(Object) });
  expect(decodeResult(encodeResult(nested(501, wrap)))).toMatchObject({ omitted: TOO_DEEP.message });
});

test("a shared part counts where it lies deepest, and a cycle is not depth", () => {
  const chain: unknown[] = [];
  for (let level = 0; level < 600; level++) chain.push([chain.at(-1), chain.at(-1)]);
  expect(decodeResult(encodeResult(chain))).toMatchObject({ omitted: TOO_DEEP.message });
  const loop = { text: "x".repeat(5000), self: {} };
  loop.self = loop;
  expect(decodeResult(encodeResult(loop))).toEqual({ value: loop });
});

test("of what was stored without the limit, a readable value still opens and another is named", async () => {
  expect(JSON.stringify(decodeResult(encoded(1000)).value)).toHaveLength(2001);
  expect(decodeResult(encoded(20_000))).toEqual({ value: undefined, omitted: TOO_DEEP.message });
  await redis.server.client.set("deep:1:done", nestedJson(20_000));
  expect((await (await redis.open()).track({ action: "check", ...item })).state).toBe(nestedJson(20_000));
});

test("a stored value that cannot be read blocks neither its batch nor the dead letters", async () => {
  const guard = await redis.open();
  const settings = { namespace: redis.namespace(), allowEviction: false, minReplicas: 0, audit: {}, onWarning() {} };
  const session = new Session(new Engine(await Connection.open(redis.server.url), settings), { who: "test" });
  for (const [kind, text] of [
    ["gather", encoded(20_000)],
    ["route", `${nestedJson(5000)}\n`],
  ]) {
    const queue = new DeliveryQueue(session, kind, "old");
    const params = queue.startParams("add", { gathers: kind === "gather", keep: 60_000, maxBacklog: 10 });
    await add(queue, params, newToken(), { label: "k", key: "k", ids: ["a"], text });
  }
  await session.engine.close(0);
  await guard.gather("old").add("k", "next");

  const fail = () => Promise.reject(new Error("It reached the handler."));
  await guard.gather("old").consume(fail, { quiet: "1ms", maxAttempts: 1 });
  await guard.route("old").consume(fail, { maxAttempts: 1 });
  const api = await serve(guard);
  const error = "It reached the handler.";
  await soon(() => api.read("dead-letters?kind=gather&name=old")).toMatchObject({
    letters: [{ values: [encoded(20_000), "next"], error }],
  });
  await soon(() => guard.route("old").deadLetters.list()).toMatchObject({
    letters: [{ head: nestedJson(5000), error }],
  });
});
