import { performance } from "node:perf_hooks";
import type { Engine } from "../engine/engine.js";
import type { Result, Step, Terms } from "../engine/step.js";
import { POLL_INTERVAL } from "../engine/wakeups.js";
import type { KeyClaim } from "../lease/claim.js";
import { leaseRule, onCrashRule, waitRule } from "../lease/rules.js";
import { abortSignal, duration, type Settings } from "../options.js";
import type { Session } from "../session.js";
import { fingerprintOf } from "./fingerprint.js";
import { ONCE } from "./programs.js";
import type { OnceOptions } from "./types.js";

export const onceRules = { lease: leaseRule, keep: duration("30d"), wait: waitRule, onCrash: onCrashRule };
export type OnceSettings = Settings<typeof onceRules>;

interface ClaimPlan {
  settings: OnceSettings;
  first: Terms;
  poll: Terms;
}

export function planClaim(session: Session, settings: OnceSettings, byHand?: true): ClaimPlan {
  const { lease, keep, wait, onCrash } = settings;
  const fields = { action: "once.claim", lease, keep, hold: onCrash === "hold" || undefined, byHand };
  const first = session.startTerms({ ...fields, wait: wait > 0 || undefined });
  return { settings, first, poll: wait > 0 ? session.startTerms({ ...fields, wait: true, poll: true }) : first };
}

export function onceClaim(
  session: Session,
  plan: ClaimPlan,
  key: string,
  token: string,
  options: OnceOptions | undefined,
): KeyClaim {
  const { engine } = session;
  const { lease, wait } = plan.settings;
  const signal = abortSignal(options?.signal);
  signal?.throwIfAborted();
  const payload = options?.fingerprint === undefined ? undefined : fingerprintOf(options.fingerprint);
  const step = { key, token, terms: plan.first, payload };
  const deadline = wait && performance.now() + wait;
  const ask = (): Promise<Result> =>
    wait === 0 ? engine.run(ONCE, step) : claimOrWait(engine, plan, step, deadline, signal);
  return { session, program: ONCE, step, length: lease, ask };
}

/** Claims again whenever the running copy ends. If that one failed, a waiter is the next to run. */
async function claimOrWait(
  engine: Engine,
  plan: ClaimPlan,
  step: Step,
  deadline: number,
  signal: AbortSignal | undefined,
): Promise<Result> {
  const watch = engine.wakeups.watch(step.key);
  try {
    let result = await engine.run(ONCE, step);
    while (result.outcome === "running" && performance.now() < deadline) {
      await watch.sleep(Math.min(POLL_INTERVAL, deadline - performance.now()), signal);
      signal?.throwIfAborted();
      result = await engine.run(ONCE, { ...step, terms: plan.poll });
    }
    return result;
  } finally {
    watch.stop();
  }
}
