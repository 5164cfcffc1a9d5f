import { EventEmitter } from "node:events";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeResult, encodeResult } from "../../src/core/result.js";
import { useRedis } from "../support/guard.js";

const redis = useRedis();
const circular: Record<string, unknown> = { name: "loop" };
circular.self = circular;

test.each(
  Object.entries({
    undefined: undefined,
    null: null,
    "empty things": ["", [], {}, 0, false],
    "text like a marker": "!~",
    "16 digits": 1234567890123456,
    "odd numbers": [Number.NaN, -0, Number.POSITIVE_INFINITY, 820982911946154508n],
    "undefined inside": { a: undefined, b: [undefined] },
    "dates, maps and sets": { at: new Date(1e12), map: new Map([[1, new Set("ab")]]) },
    bytes: [Buffer.from([0, 255]), Buffer.alloc(0), new Uint8Array([1])],
    "half a character": ["\ud83d\0", new Date(0)],
    circular,
    "a field named __proto__ beside a date": [JSON.parse('{"__proto__":{"a":1}}'), new Date(0)],
    "a hidden toJSON": Object.defineProperty({ a: 1 }, "toJSON", { value: () => "other" }),
    "500 kB": "я".repeat(250_000),
  }),
)("a result comes back as it went in: %s", async (_, value) => {
  const guard = await redis.open();
  await guard.once("a", () => value);
  expect(await guard.once("a", () => "again")).toStrictEqual({ status: "duplicate", value });
});

test.each(
  Object.entries({
    "too large": "x".repeat(5_000_000),
    "a function": { call: () => 1 },
    "a class with hidden state": new Response("body"),
    "a getter that throws something with no text": {
      get broken() {
        throw Object.create(null);
      },
    },
    "a getter that throws": {
      get broken() {
        throw new Error("no");
      },
    },
  }),
)("a result that cannot be stored does not make the work run again: %s", async (_, value) => {
  const guard = await redis.open();
  const first = await guard.once("a", () => value);
  expect(first.status === "ran" && first.value === value).toBe(true);
  expect(await guard.once("a", () => "again")).toEqual({ status: "duplicate", omitted: expect.any(String) });
  expect(guard.warnings).toMatchObject([{ code: "RESULT_NOT_STORED" }]);
});

test("a class instance is replayed as its data", async () => {
  class Money {
    #cents = 1250;
    toJSON = () => ({ cents: BigInt(this.#cents) });
  }
  class Charge {
    id = "ch_1";
    created = new Date(5);
    receipt = new URL("https://example.com/receipt");
    amount = new Money();
    refund() {}
  }
  const guard = await redis.open();
  await guard.once("a", () => [new Charge()]);
  const { id, created, receipt } = new Charge();
  expect((await guard.once("a", () => "again")).value).toStrictEqual([
    { id, created, receipt, amount: { cents: 1250n } },
  ]);
});

test("an instance is replayed whole: with its back references, and whatever symbols or toJSON it has", () => {
  class Order extends EventEmitter {
    lines = [{ order: this }];
  }
  class User {
    name = "a";
    toJSON() {
      return this;
    }
  }
  const { value } = decodeResult(encodeResult([new Order(), new User()]));
  expect(value[0].lines[0].order).toBe(value[0]);
  expect(value[1]).toStrictEqual({ name: "a" });
});

test("an instance that cannot be replayed whole is omitted", () => {
  class Loop {
    toJSON() {
      return { self: this };
    }
  }
  class Endless {
    toJSON() {
      return new Endless();
    }
  }
  class HttpError extends Error {
    toJSON() {
      return { headers: { authorization: "secret" } };
    }
  }
  class Client {
    hooks = { retry() {} };
  }
  const omitted = (value) => decodeResult(encodeResult(value)).omitted;
  for (const value of [new Loop(), new Endless(), new HttpError()]) expect(omitted(value)).toBeDefined();
  expect(omitted({ client: new Client() })).toBe("result.client.hooks.retry is a function");
});

test("many large results can be replayed at once", async () => {
  const guard = await redis.open();
  const all = () => Promise.all(Array.from({ length: 40 }, (_, n) => guard.once(n, () => String(n).padEnd(300_000))));
  await all();
  const replays = await all();
  expect(
    replays.every((replay, n) => replay.status === "duplicate" && replay.value === String(n).padEnd(300_000)),
  ).toBe(true);
});

test("any data survives encoding", () => {
  const data = fc.anything({
    withBigInt: true,
    withDate: true,
    withMap: true,
    withSet: true,
    withSparseArray: true,
    key: fc.stringMatching(/^[a-c]+$/),
  });
  fc.assert(
    fc.property(data, (value) => void expect(decodeResult(encodeResult(value))).toEqual({ value })),
    { seed: 1, numRuns: 500 },
  );
});

test("of a view, only its own bytes are stored", () => {
  const { buffer } = new TextEncoder().encode("..ab a neighbour's password");
  const { value } = decodeResult(encodeResult([new Uint8Array(buffer, 2, 2), new DataView(buffer, 2, 2)]));
  expect(value.map((view) => Buffer.from(view.buffer).toString())).toEqual(["ab", "ab"]);
});

test("an omitted result says which part is at fault", () => {
  expect(decodeResult(encodeResult({ rows: [{ failure: new Error("x") }] })).omitted).toBe(
    "result.rows[0].failure is an instance of a class that does not show its data",
  );
});

test("a cycle through a field named __proto__ never makes the replay throw", () => {
  const value = JSON.parse('{"__proto__":1}');
  value.self = value;
  expect(() => decodeResult(encodeResult(value))).not.toThrow();
});

test("a large result is replayed by hand too, and after a lost reply", async () => {
  const { guard, proxy } = await redis.openThroughProxy();
  const value = "x".repeat(100_000);
  await guard.once("a", () => value);
  const lost = proxy.loseNext("reply", "HGET\r\n");
  expect(await guard.once.claim("a")).toMatchObject({ status: "duplicate", value });
  await lost;
});

test("a large result that is replaced while it is being fetched is never mistaken for the new one", async () => {
  const [{ guard, proxy }, operator] = [await redis.openThroughProxy(), await redis.open()];
  await guard.once("a", () => "old".repeat(10_000));
  const { fence } = await operator.once.inspect("a");
  const lost = proxy.loseNext("request", "HGET\r\n");
  const replay = guard.once.claim("a");
  await lost;
  proxy.refuse();
  await operator.once.reset("a", { fence, status: "done" });
  const again = await operator.once("a", (context) => String(context.fence).repeat(1000));
  proxy.refuse(false);
  const answer = await replay;
  expect(answer).toMatchObject({ status: "duplicate", value: again.value });
  expect(again.value).toContain(String(answer.fence));
});
