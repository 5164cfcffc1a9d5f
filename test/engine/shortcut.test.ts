import fc from "fast-check";
import { expect, test } from "vitest";
import { collect, useRedis } from "../support/guard.js";

const redis = useRedis();

const step = fc.record({
  verb: fc.constantFrom("run", "run", "fail", "claim", "complete", "lock", "lockClaim", "lockRelease"),
  key: fc.constantFrom(..."abcdef"),
  token: fc.constantFrom("A".repeat(16), "B".repeat(16)),
  keep: fc.constantFrom("1h", "1h", "2h", "0s"),
  fingerprint: fc.constantFrom(undefined, undefined, 1, 2),
  value: fc.constantFrom(undefined, "small", "x".repeat(5000)),
});
const rounds = fc.array(fc.uniqueArray(step, { selector: ({ key }) => key, minLength: 1, maxLength: 3 }), {
  minLength: 8,
  maxLength: 16,
});

function perform(guard, { verb, key, token, keep, fingerprint, value }) {
  return {
    run: () => guard.once(key, ({ attempt }) => value && [value, attempt], { keep, fingerprint }),
    fail: () => guard.once(key, () => Promise.reject({ code: "failed" }), { keep }),
    claim: () => guard.once.claim(key, { token, keep, fingerprint }),
    complete: () => guard.once.complete(key, token, value),
    lock: () => guard.lock(key, () => value),
    lockClaim: () => guard.lock.claim(key, { token }),
    lockRelease: () => guard.lock.release(key, token),
  }
    [verb]()
    .catch(({ code }) => code);
}

/** Everything that can be seen of a history, without times and with fences only as present or not. */
async function observe(guard, history, spoil) {
  const seen = [];
  for (const round of history) {
    // A refused release in every batch keeps the shortcuts from deciding it.
    const spoilers = () =>
      spoil
        ? [guard.once, guard.lock].map((feature) => feature.release("spoiler", "C".repeat(16)).catch(() => {}))
        : [];
    const outcomes = Promise.all(round.map((each) => perform(guard, each)));
    await Promise.all(spoilers()).then(() => Promise.all(spoilers()));
    seen.push(await outcomes);
  }
  for (const key of "abcdef") {
    const state = await guard.once.inspect(key);
    const kept = state.finishedAt && Date.parse(state.expiresAt) - Date.parse(state.finishedAt);
    seen.push(state, kept, await guard.lock.inspect(key), await collect(guard.audit.read({ key })));
  }
  const [{ ran, stopped, failed }] = await guard.audit.totals({ since: "1h", until: Date.now() + 1000, points: 1 });
  seen.push(ran, stopped, failed);
  return JSON.stringify(seen, (name, value) => (/^(id|time|fence|\w+At)$/.test(name) ? Boolean(value) : value));
}

test("the shortcuts answer, store and log what the steps do", async () => {
  let runs = 0;
  const property = fc.asyncProperty(rounds, async (history) => {
    const guards = await Promise.all(
      [1, 2].map(() => redis.open({ namespace: `run${++runs}`, link: "https://example.com/run" })),
    );
    expect(await observe(guards[0], history, false)).toBe(await observe(guards[1], history, true));
    await Promise.all(guards.map((guard) => guard.close()));
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});
