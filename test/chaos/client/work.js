// The guarded work: a read and a write of the resource, with a pause between them that may outlast several leases.
import { setTimeout as sleep } from "node:timers/promises";
import { LEASE, now } from "../common.js";
import { WorkFailed } from "./recorder.js";

export function createWork({ record, random, resource, blocker }) {
  function length(longShare) {
    if (random.chance(longShare)) return random.between(0, random.chance(0.7) ? LEASE : 3 * LEASE);
    return random.chance(0.15) ? random.between(1, 20) : 0;
  }

  /** Work that the guard runs and renews. Half of it ignores its signal, as real work does. */
  async function guarded(fields, context, { longShare = 0.01, isOver } = {}) {
    const { fence, attempt } = context;
    const run = record.run({ ...fields, fence, attempt }, () => !context.signal.aborted);
    blocker.reach(fields.kind, "start");
    const name = (fields.limit ?? 1) === 1 && `${fields.kind}:${fields.key}`;
    const [endAt, heedsSignal] = [isOver ? Infinity : now() + length(longShare), random.chance(0.5)];
    const read = name && (await resource({ name, fence }));
    while (now() < endAt && !isOver?.() && !(heedsSignal && context.signal.aborted)) {
      await sleep(Math.min(endAt - now(), 50));
      run.goOn();
    }
    const written = name && (read.refused ? read : await resource({ name, fence, value: read.value + 1 }));
    blocker.reach(fields.kind, "end");
    const threw = random.chance(0.08) || (heedsSignal && context.signal.aborted);
    run.end({ threw, ...(written.refused && { wasRefused: true }) });
    if (threw) throw new WorkFailed();
    return run.id;
  }

  /** An owner by hand that often oversleeps its lease, and then tries to use it all the same. */
  async function byHand(fields, askedAt, { renew, complete, release }) {
    const { kind, key, lease } = fields;
    const run = record.run({ ...fields, isByHand: true }, () => now() < askedAt + lease - 5);
    await sleep(random.between(0, lease / 2));
    run.goOn();
    if (random.chance(0.7)) await sleep(lease + random.between(0, lease));
    const threw = complete === undefined || random.chance(0.3);
    run.end({ threw });
    const step = (verb, perform) => record.call({ kind, verb, key, lease, run: run.id }, perform);
    if (random.chance(0.5)) await step("renew", renew);
    await (threw ? step("release", release) : step("complete", () => complete(run.id)));
  }

  return { guarded, byHand };
}
