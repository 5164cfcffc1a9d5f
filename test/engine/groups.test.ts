import fc from "fast-check";
import { expect, test } from "vitest";
import { sharedToken } from "../../src/core/lease/token.js";
import { collect, useRedis } from "../support/guard.js";

const redis = useRedis();

const KEYS = [..."abcdefghijkl"];
const call = fc.record({
  verb: fc.constantFrom("run", "run", "run", "fail", "claim", "lock", "lock", "lockClaim"),
  key: fc.constantFrom(...KEYS),
  fingerprint: fc.constantFrom(undefined, undefined, undefined, 1, 2),
  size: fc.constantFrom(0, 5, 5, 5000),
});
const rounds = fc.array(fc.uniqueArray(call, { selector: ({ key }) => key, minLength: 6 }), {
  minLength: 2,
  maxLength: 4,
});

function perform(guard, { verb, key, fingerprint, size }) {
  return {
    run: () => guard.once(key, ({ attempt }) => (size ? [key.repeat(size), attempt] : undefined), { fingerprint }),
    fail: () => guard.once(key, () => Promise.reject({ code: "failed" })),
    claim: () => guard.once.claim(key, { fingerprint }),
    lock: () => guard.lock(key, () => key),
    lockClaim: () => guard.lock.claim(key),
  }
    [verb]()
    .catch(({ code }) => code);
}

/** Everything that can be seen of a history, with times, tokens and fences only as present or not. */
async function observe(guard, history, together) {
  const seen = [];
  for (const round of history) {
    if (together) seen.push(...(await Promise.all(round.map((each) => perform(guard, each)))));
    else for (const each of round) seen.push(await perform(guard, each));
  }
  for (const key of KEYS) {
    seen.push(await guard.once.inspect(key), await guard.lock.inspect(key), await collect(guard.audit.read({ key })));
  }
  seen.push(await guard.audit.totals({ since: "1h", until: Date.now() + 1000, points: 1 }));
  return JSON.stringify(seen, (name, value) => (/^(id|time|fence|token|\w+At)$/.test(name) ? Boolean(value) : value));
}

test("operations that are decided together answer, store and log what they do one by one", async () => {
  let runs = 0;
  const property = fc.asyncProperty(rounds, async (history) => {
    const guards = await Promise.all([1, 2].map(() => redis.open({ namespace: `run${++runs}` })));
    expect(await observe(guards[0], history, true)).toBe(await observe(guards[1], history, false));
    await Promise.all(guards.map((guard) => guard.close()));
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test("keys share tokens, but no key gets one twice", () => {
  const pairs = Array.from({ length: 5000 }, (_, n) => String(n % 37)).map((key) => [key, sharedToken(key)]);
  expect(new Set(pairs.map(String)).size).toBe(5000);
  expect(new Set(pairs.map(([, token]) => token)).size).toBeLessThan(200);
});
