import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { useRedis } from "../support/guard.js";
import { OnceModel } from "./once-model.js";
import { actor, expectLogged, LONG, playStories, runOut, settled, Tokens } from "./support.js";

const redis = useRedis();

const kind = (name: string, fields = {}) => fc.record({ kind: fc.constant(name), ...fields });
/** The second is too large to be stored with its record. */
const value = fc.tuple(fc.nat(99), fc.constantFrom(1, 1, 5000)).map(([text, times]) => String(text).repeat(times));
const claim = (...keeps: string[]) =>
  kind("claim", {
    actor,
    terms: fc.record({
      keep: fc.constantFrom(...keeps),
      onCrash: fc.constantFrom("retry", "hold"),
      fingerprint: fc.constantFrom(undefined, "a", "b"),
    }),
  });
const ending = fc.oneof(
  kind("completed", { actor, value }),
  kind("released", { actor }),
  kind("released", { actor }),
  kind("held", { actor }),
);
const reset = kind("reset", {
  isStale: fc.constantFrom(false, false, true),
  status: fc.constantFrom(undefined, "present", "present", "present", "running", "crashed", "held", "failed", "done"),
  change: fc.oneof(
    fc.constant({ to: "free" }),
    fc.record({ to: fc.constant("done"), value: fc.option(value, { nil: undefined }) }),
  ),
});
const move = fc.oneof(
  { weight: 4, arbitrary: claim("1h", "1h", "1ms", "0s") },
  { weight: 3, arbitrary: ending },
  { weight: 2, arbitrary: kind("run out") },
  { weight: 4, arbitrary: reset },
  kind("renew", { actor }),
  kind("claim again"),
  kind("together", { steps: fc.array(fc.oneof(claim("1h", "0s"), ending), { minLength: 2, maxLength: 6 }) }),
);

test("a once key does what its model does, and logs each change", async () => {
  const guard = await redis.open();
  const { once } = guard;
  const visited = new Set<string>();

  await playStories(move, async (key, story) => {
    const [model, tokens] = [new OnceModel(), new Tokens()];

    /** Sends a step, and returns its answer with the way to predict that. */
    function send(step): [Promise<object>, (answer) => object] {
      const token = step.kind === "claim" ? tokens.replace(step.actor) : (step.token ?? tokens.of(step.actor));
      if (step.terms) {
        const answer = once.claim(key, { ...step.terms, lease: LONG, token });
        return [answer, ({ fence }) => model.claim(token, step.terms, fence)];
      }
      if (step.kind === "renew") return [once.renew(key, token, { lease: LONG }), () => model.renew(token)];
      if (step.kind === "reset") {
        const fence = step.isStale ? Math.max(model.lastFence - 1, 1) : Math.max(model.lastFence, 1);
        const status = step.status === "present" ? model.state.run && model.state.status : step.status;
        const options = { fence, status, ...step.change };
        return [once.reset(key, options), () => model.reset(options)];
      }
      const answer =
        step.kind === "completed"
          ? once.complete(key, token, step.value)
          : once.release(key, token, { hold: step.kind === "held" });
      return [answer, () => model.end(token, step.kind, step.value)];
    }

    for (const [index, next] of story.entries()) {
      const where = `${key}, after ${JSON.stringify(story.slice(0, index + 1)).replace(/(\d)\d{99,}/g, "$1…")}`;
      const { owner } = model;
      const isBrief = model.state.run?.keep === "1ms";
      let steps = next.steps ?? [next];
      if (next.kind === "claim again") {
        steps = owner ? [{ token: owner.token, terms: { keep: owner.keep, onCrash: owner.onCrash } }] : [];
      } else if (next.kind === "run out") {
        steps = [];
        if (owner) await runOut((options) => once.renew(key, owner.token, options)).then(() => model.runOut());
      } else if (next.kind === "together" && isBrief) steps = steps.slice(0, 1);

      const sent = steps.map(send).map(([answer, predict]) => [settled(answer), predict]);
      for (const [answer, predict] of sent) expect(await answer, where).toMatchObject(predict(await answer));
      if (isBrief) await sleep(3);
      expect(await once.inspect(key), where).toMatchObject(model.view);
      visited.add(model.view.status);
    }
    await expectLogged(guard, key, model.changes);
  });
  expect([...visited].sort()).toEqual(["crashed", "done", "failed", "free", "held", "running"]);
}, 600_000);
