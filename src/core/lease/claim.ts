// What the claims of all features have in common.
import { performance } from "node:perf_hooks";
import type { Engine } from "../engine/engine.js";
import type { Program } from "../engine/program.js";
import type { Result, Step } from "../engine/step.js";
import { OnceguardError } from "../errors.js";
import type { Session } from "../session.js";
import { trustedUntil } from "./holder.js";

export const MAX_REFRESHES = 3;

/** "recovered": the claim took over from an owner that crashed. */
export function isGranted({ outcome }: Result): boolean {
  return outcome === "claimed" || outcome === "recovered";
}

/** A grant whose reply took so long that too little of the lease is left to start work on. */
export function isStale(claim: Result, length: number): boolean {
  return isGranted(claim) && performance.now() > trustedUntil(claim.sentAt, length) - length / 3;
}

/** Repeats a stale claim, which extends its lease, until the answer is fresh. */
export async function refresh(engine: Engine, program: Program, step: Step, length: number): Promise<Result> {
  for (let tries = 0; tries < MAX_REFRESHES; tries++) {
    const claim = await engine.run(program, step);
    if (!isStale(claim, length)) return claim;
  }
  throw tooSlowFor(length);
}

export function tooSlowFor(length: number): OnceguardError {
  const message = `Redis answers too slowly for a lease of ${length} ms. Give \`lease\` more time.`;
  return new OnceguardError("TIMEOUT", message, { outcomeUnknown: true });
}

/**
 * After a claim failed with `error`: if it may have been granted unheard, gives the key back once Redis answers.
 * A caller that gave its `own` token can repeat the claim instead, so the key is not ours to take back.
 */
export function withdraw(session: Session, program: Program, claim: Step, error: unknown, own?: string): void {
  if (own !== undefined || !(error instanceof OnceguardError && error.outcomeUnknown)) return;
  const terms = session.terms({ action: claim.terms.fields.action.replace(".claim", ".release"), withdraw: true });
  session.engine.insist(program, { key: claim.key, token: claim.token, terms }).catch(session.engine.warn);
}
