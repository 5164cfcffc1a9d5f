import fc from "fast-check";
import { expect, test } from "vitest";
import { useRedis } from "../support/guard.js";
import { actor, expectLogged, LONG, LOST, playStories, runOut, settled, Tokens } from "./support.js";

const redis = useRedis();

/** A lock as docs/locks.md describes it. Each method changes the model and returns the answer to expect. */
class LockModel {
  holders: { token: string; fence: number; limit: number; status: "running" | "crashed" }[] = [];
  readonly changes: string[] = [];
  readonly fences = [1];
  private readonly released = new Set<string>();

  get running() {
    return this.holders.filter(({ status }) => status === "running");
  }

  claim(token: string, limit: number, chosenFence: number) {
    const { running } = this;
    if (this.holders.some((holder) => holder.token === token)) return { ...this.renew(token), status: "claimed" };
    if (running.length >= Math.min(limit, ...running.map((holder) => holder.limit))) return { status: "busy" };
    const fence = Math.max(chosenFence, this.fences.at(-1) + 1);
    this.changes.push(`${running.length < this.holders.length ? "recovered" : "claimed"} ${fence}`);
    this.holders = [...running, { token, fence, limit, status: "running" }];
    this.fences.push(fence);
    return { status: "claimed", fence };
  }

  renew(token: string) {
    const holder = this.holders.find((each) => each.token === token);
    if (holder === undefined) return LOST;
    holder.status = "running";
    return { status: "renewed", fence: holder.fence };
  }

  release(token: string) {
    if (this.remove((holder) => holder.token === token, "released")) this.released.add(token);
    return this.released.has(token) ? { status: "released" } : LOST;
  }

  reset({ fence, status }) {
    const isAsSeen = (holder) => holder.fence === fence && holder.status === (status ?? holder.status);
    if (this.remove(isAsSeen, "freed")) return { status: "reset" };
    return { status: this.holders.length > 0 ? "changed" : "absent" };
  }

  private remove(matches: (holder) => boolean, outcome: string) {
    const holder = this.holders.find(matches);
    if (holder) this.changes.push(`${outcome} ${holder.fence}`);
    this.holders = this.holders.filter((each) => each !== holder);
    return holder !== undefined;
  }
}

const kind = (name: string, fields = {}) => fc.record({ kind: fc.constant(name), ...fields });
const claim = kind("claim", { actor, limit: fc.constantFrom(1, 2, 3, 3) });
const release = kind("release", { actor });
const move = fc.oneof(
  { weight: 4, arbitrary: claim },
  { weight: 3, arbitrary: release },
  { weight: 2, arbitrary: kind("run out", { which: fc.nat(2) }) },
  kind("renew", { actor }),
  kind("claim again", { which: fc.nat(2) }),
  kind("reset", { age: fc.nat(3), status: fc.constantFrom(undefined, "running", "crashed") }),
  kind("together", { steps: fc.array(fc.oneof(claim, release), { minLength: 2, maxLength: 6 }) }),
);

test("a lock does what its model does, never passes its limit, and logs each change", async () => {
  const guard = await redis.open();
  const { lock } = guard;
  const crowds = new Set<number>();

  await playStories(move, async (key, story) => {
    const [model, tokens] = [new LockModel(), new Tokens()];

    function send({ kind, actor, limit, age, ...step }): [Promise<object>, (answer) => object] {
      const token = step.token ?? (kind === "claim" ? tokens.replace(actor) : tokens.of(actor));
      const seen = { fence: model.fences.at(-1 - age) ?? 1, status: step.status };
      if (limit)
        return [lock.claim(key, { lease: LONG, limit, token }), ({ fence }) => model.claim(token, limit, fence)];
      if (kind === "renew") return [lock.renew(key, token, { lease: LONG }), () => model.renew(token)];
      if (kind === "reset") return [lock.reset(key, seen), () => model.reset(seen)];
      return [lock.release(key, token), () => model.release(token)];
    }

    for (const [index, next] of story.entries()) {
      const where = `${key}, after ${JSON.stringify(story.slice(0, index + 1))}`;
      const holder = model.holders[next.which % model.holders.length];
      let steps = next.steps ?? [next];
      if (next.which !== undefined) steps = holder && next.kind === "claim again" ? [holder] : [];
      if (holder && next.kind === "run out") {
        await runOut((options) => lock.renew(key, holder.token, options));
        holder.status = "crashed";
      }

      const sent = steps.map(send).map(([answer, predict]) => [settled(answer), predict]);
      for (const [answer, predict] of sent) expect(await answer, where).toMatchObject(predict(await answer));
      expect(await lock.inspect(key), where).toMatchObject({
        status: model.running.length > 0 ? "running" : "free",
        holders: model.holders.map(({ fence, status }) => ({ fence, status })),
      });
      for (const { limit } of model.running) expect(model.running.length, where).toBeLessThanOrEqual(limit);
      crowds.add(model.running.length);
    }
    await expectLogged(guard, key, model.changes);
  });
  expect([...crowds].sort()).toEqual([0, 1, 2, 3]);
}, 600_000);
