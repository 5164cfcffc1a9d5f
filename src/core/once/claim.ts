import { performance } from "node:perf_hooks";
import type { Engine } from "../engine/engine.js";
import type { Result, Step, Terms } from "../engine/step.js";
import { POLL_INTERVAL } from "../engine/wakeups.js";
import { type ClaimPlan, KeyClaim } from "../lease/key-claim.js";
import { leaseRule, onCrashRule, waitRule } from "../lease/rules.js";
import { abortSignal, duration, type Settings } from "../options.js";
import type { Session } from "../session.js";
import { fingerprintOf } from "./fingerprint.js";
import { ONCE } from "./programs.js";
import type { OnceOptions } from "./types.js";

export const onceRules = { lease: leaseRule, keep: duration("30d"), wait: waitRule, onCrash: onCrashRule };
export type OnceSettings = Settings<typeof onceRules>;

interface OncePlan extends ClaimPlan, Pick<OnceSettings, "keep" | "onCrash"> {
  terms: Terms;
}

export function planClaim(session: Session, settings: OnceSettings, byHand?: true): OncePlan {
  const { lease, keep, wait, onCrash } = settings;
  const fields = { action: "once.claim", lease, keep, hold: onCrash === "hold" || undefined, byHand };
  const terms = session.startTerms({ ...fields, wait: wait > 0 || undefined });
  const poll = wait > 0 ? session.startTerms({ ...fields, wait: true, poll: true }) : terms;
  return { ...settings, session, program: ONCE, terms, claimAndWait: claimAndWait.bind(null, session.engine, poll) };
}

export function onceClaim(plan: OncePlan, key: string, token: string, options: OnceOptions | undefined): KeyClaim {
  const payload = options?.fingerprint === undefined ? undefined : fingerprintOf(options.fingerprint);
  return new KeyClaim(plan, { key, token, terms: plan.terms, payload }, abortSignal(options?.signal));
}

/** Claims again whenever the running copy ends. If that one failed, a waiter is the next to run. */
async function claimAndWait(
  engine: Engine,
  poll: Terms,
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
      result = await engine.run(ONCE, { ...step, terms: poll });
    }
    return result;
  } finally {
    watch.stop();
  }
}
