import fc from "fast-check";
import { expect, test } from "vitest";
import { fingerprintOf, keyText, parseKey } from "../../src/core/index.js";
import { collect, useRedis } from "../support/guard.js";

const redis = useRedis();

test.each([
  [""],
  [" "],
  [undefined],
  [null],
  ["undefined"],
  [Number.NaN],
  [{}],
  [[]],
  [["order", undefined]],
  [["a", ""]],
  ["\ud83d"],
])("the key %j is an error each time, never a duplicate", async (key) => {
  const guard = await redis.open();
  for (const _ of [1, 2]) await expect(guard.once(key, () => 1)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
});

test("neighbouring long ids are two keys, and a number that has lost digits is refused", async () => {
  const guard = await redis.open();
  expect(await guard.once("820982911946154508", () => 8)).toEqual({ status: "ran", value: 8 });
  expect(await guard.once("820982911946154509", () => 9)).toEqual({ status: "ran", value: 9 });
  expect(await guard.once(820982911946154509n, () => 0)).toEqual({ status: "duplicate", value: 9 });
  await expect(guard.once(["order", Number("820982911946154508")], () => 0)).rejects.toThrow(/Part 2.*as a string/);
});

test("keys that look alike, or like syntax, stay apart and come back as they were", async () => {
  const guard = await redis.open();
  const keys = [
    ["a-b", "c"],
    ["a", "b-c"],
    '["a-b","c"]',
    '"x"',
    "x",
    ["x"],
    "X",
    "x ",
    "x\0y",
    "x\r\ny",
    "{x}",
    "*",
    "заказ🧾",
    "\\",
  ];
  const outcomes = await Promise.all(keys.map((key, index) => guard.once(key, () => index)));
  expect(outcomes).toEqual(keys.map((_, value) => ({ status: "ran", value })));
  for (const key of keys) {
    const events = await collect(guard.audit.read({ key, action: "once.complete" }));
    expect(events.map((event) => parseKey(event.key))).toContainEqual(key);
  }
  expect((await collect(guard.once.search("*"))).map(({ key }) => key)).toEqual(["*"]);
});

test("a key past the limit is refused", async () => {
  const guard = await redis.open();
  expect(await guard.once("я".repeat(2048), () => 1)).toMatchObject({ status: "ran" });
  await expect(guard.once("я".repeat(2049), () => 1)).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
});

test("every key can be read back from its spelling", () => {
  const part = fc.string({ unit: fc.constantFrom(...'a1[]",\\ é'), minLength: 1 }).filter((text) => text.trim() !== "");
  const key = fc.oneof(part, fc.array(part, { minLength: 1 }));
  fc.assert(
    fc.property(key, (given) => void expect(parseKey(keyText(given))).toEqual(given)),
    { seed: 1, numRuns: 2000 },
  );
});

test("a typed array key is the library's, however it is spaced", () => {
  expect(keyText(parseKey('[ "order", 4711 ]'))).toBe(keyText(["order", 4711]));
  expect(parseKey('["v1.2", 3]')).toEqual(["v1.2", 3]);
  expect(parseKey('["order", 820982911946154508]')).toEqual(["order", "820982911946154508"]);
  expect(parseKey("[1.00000000000000001]")).toBe("[1.00000000000000001]");
  for (const text of ['["order",""]', '["order",null]']) {
    expect(() => keyText(parseKey(text))).toThrow(/of the key/);
  }
});

test.each(
  Object.entries({
    ArrayBuffer: (text) => new TextEncoder().encode(text).buffer,
    "a nested Buffer": (text) => ({ body: Buffer.from(text) }),
    URLSearchParams: (text) => new URLSearchParams({ text }),
    Headers: (text) => new Headers({ text }),
    "a null prototype": (text) => Object.assign(Object.create(null), { text }),
    "a class with fields": (text) => Object.assign(new (class Order {})(), { text }),
  }),
)("a fingerprint sees the content of %s", (_, make) => {
  expect(fingerprintOf(make("a"))).toBe(fingerprintOf(make("a")));
  expect(fingerprintOf(make("a"))).not.toBe(fingerprintOf(make("b")));
});

test.each([[Promise.resolve(1)], [new FormData()], [new Blob(["a"])], [{ cause: new Error("a") }], [new (class {})()]])(
  "content that JSON would write as {} has no fingerprint: %#",
  (content) => {
    expect(() => fingerprintOf(content)).toThrow(expect.objectContaining({ code: "INVALID_ARGUMENT" }));
  },
);

test("options behind getters count for their own call and no other", async () => {
  const guard = await redis.open();
  class Forgetful {
    get keep() {
      return "0s";
    }
  }
  for (const _ of [1, 2]) {
    await guard.once("kept", () => 1);
    expect(await guard.once("forgotten", () => 1, new Forgetful())).toMatchObject({ status: "ran" });
  }
  await guard.once("later", () => 1);
  expect(await guard.once("later", () => 2)).toEqual({ status: "duplicate", value: 1 });
});
