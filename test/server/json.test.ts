import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson, stringifyJson } from "../../src/server/json.js";

const SEEDED = { seed: 7, numRuns: 300 };

test("it reads what JSON.parse reads, with or without a long number beside it", () => {
  fc.assert(
    fc.property(fc.json({ maxDepth: 5 }), fc.bigInt({ min: 2n ** 53n, max: 10n ** 40n }), (text, id) => {
      const rounded = (_: string, value: unknown) => (typeof value === "bigint" ? Number(value) : value);
      const [value, exact] = parseJson(`[${text},${id}]`) as unknown[];
      expect(exact).toBe(id);
      expect(JSON.stringify(value, rounded)).toBe(JSON.stringify(JSON.parse(text)));
      expect(JSON.stringify(parseJson(text), rounded)).toBe(JSON.stringify(JSON.parse(text)));
    }),
    SEEDED,
  );
});

test.each([
  ["9007199254740991", 9007199254740991],
  ["-9007199254740993", -9007199254740993n],
  ["0.30000000000000004", 0.1 + 0.2],
  ["0.10000000000000001", 0.1],
  ["1.0000000000000001e-05", 1e-5],
  ["1.500000000000000000000", 1.5],
  ["6.02E+23", 6.02e23],
  ["-1.234567890123456789", "-1.234567890123456789"],
  ["1e400", "1e400"],
  ["1e-400", "1e-400"],
])("the number %s loses nothing", (digits, value) => {
  expect(parseJson(`[${digits}]`)).toEqual([value]);
});

test("brackets and digits inside strings count towards no limit", () => {
  const value = ["\\", `"${"[".repeat(100)}`, "9".repeat(1000)];
  expect(parseJson(JSON.stringify(value))).toEqual(value);
});

test("nesting and the length of a number are limited", () => {
  expect(parseJson("[".repeat(64) + "]".repeat(64))).toBeInstanceOf(Array);
  expect(() => parseJson("[".repeat(1e6))).toThrow("nested more than 64 levels");
  expect(() => parseJson("9".repeat(1e6))).toThrow("the limit is 256");
});

test("a field named __proto__ is only a field", () => {
  for (const id of ["1", "820982911946154508"]) {
    const text = `{"__proto__":{"admin":true},"id":${id}}`;
    expect((parseJson(text) as { admin?: boolean }).admin).toBeUndefined();
    expect(stringifyJson(parseJson(text))).toBe(text);
  }
});
