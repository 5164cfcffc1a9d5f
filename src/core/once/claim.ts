import { performance } from "node:perf_hooks";
import type { Engine } from "../engine/engine.js";
import type { Operation, Params, Result } from "../engine/operation.js";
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
  params: Params;
}

export function planClaim(session: Session, settings: OnceSettings, byHand?: true): OncePlan {
  const { lease, keep, wait, onCrash } = settings;
  const fields = { action: "once.claim", lease, keep, hold: onCrash === "hold" || undefined, byHand };
  const params = session.startParams({ ...fields, wait: wait > 0 || undefined });
  const poll = wait > 0 ? session.startParams({ ...fields, wait: true, poll: true }) : params;
  return { ...settings, session, program: ONCE, params, claimAndWait: claimAndWait.bind(null, session.engine, poll) };
}

export function onceClaim(plan: OncePlan, key: string, token: string, options: OnceOptions | undefined): KeyClaim {
  const payload = options?.fingerprint === undefined ? undefined : fingerprintOf(options.fingerprint);
  return new KeyClaim(plan, { key, token, params: plan.params, payload }, abortSignal(options?.signal));
}

/** Claims again whenever the running copy ends. If that one failed, a waiter is the next to run. */
async function claimAndWait(
  engine: Engine,
  poll: Params,
  operation: Operation,
  deadline: number,
  signal: AbortSignal | undefined,
): Promise<Result> {
  const watch = engine.wakeups.watch(operation.key);
  try {
    let result = await engine.run(ONCE, operation);
    while (result.outcome === "running" && performance.now() < deadline) {
      await watch.sleep(Math.min(POLL_INTERVAL, deadline - performance.now()), signal);
      signal?.throwIfAborted();
      result = await engine.run(ONCE, { ...operation, params: poll });
    }
    return result;
  } finally {
    watch.stop();
  }
}
