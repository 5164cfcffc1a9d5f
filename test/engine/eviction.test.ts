import { expect, test } from "vitest";
import { examine } from "../../src/core/doctor/checks.js";
import { evictionOf } from "../../src/core/engine/eviction.js";

test.each([
  ["noeviction", "1024", "0", "nothing", "ok"],
  ["volatile-lru", "1024", "0", "keys with a TTL", "warning"],
  ["volatile-ttl", undefined, "0", "keys with a TTL", "warning"],
  ["allkeys-lfu", undefined, "0", "any key", "problem"],
  ["allkeys-lru", "0", "0", "nothing", "ok"],
  ["optimistic-volatile", "1024", "0", "any key", "problem"],
  ["optimistic-volatile", "0", "0", "any key", "problem"],
  ["eviction", "1024", "0", "any key", "problem"],
  ["volatile-then-any", "1024", "0", "any key", "problem"],
  [undefined, undefined, "0", "nothing", "warning"],
  ["", undefined, undefined, "nothing", "warning"],
  [undefined, undefined, "12", "keys with a TTL", "problem"],
])("policy %s, maxmemory %s, %s evicted: drops %s, and doctor says %s", (policy, maxmemory, evicted, drops, level) => {
  const infos = [{ maxmemory_policy: policy, maxmemory, evicted_keys: evicted }];
  expect(evictionOf(infos).drops).toBe(drops);
  expect(examine({ infos })).toContainEqual(expect.objectContaining({ check: "eviction", level }));
});

test("the worst primary counts", () => {
  const infos = ["volatile-lru", "optimistic-volatile", "noeviction"].map((maxmemory_policy) => ({ maxmemory_policy }));
  expect(evictionOf(infos)).toEqual({ drops: "any key", policy: "optimistic-volatile" });
});
