// The one way in which a lease of any kind is acquired.
import { performance } from "node:perf_hooks";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Engine } from "../engine/engine.js";
import type { Program } from "../engine/program.js";
import type { Result, Step } from "../engine/step.js";
import { OnceguardError } from "../errors.js";
import { trustedUntil } from "../renewal/timing.js";
import type { Session } from "../session.js";
import type { Holder } from "./holder.js";

const MAX_TRIES = 4;
/** For how many milliseconds pieces of work may follow each other before the event loop gets a turn. */
const LONGEST_TURN = 20;

export interface Claim<Answer extends Result> {
  engine: Engine;
  /** Of the lease, in milliseconds. */
  length: number;
  /** This process will renew the lease. */
  isHeldHere: boolean;
  /** Sends the claim, and waits if it is to. Since its token stays the same, a repeat extends what it was granted. */
  ask(): Promise<Answer>;
  /** Gives back what may have been granted. Absent where the claim will be repeated, and so find its grant again. */
  withdraw?: (() => void) | undefined;
}

/** "recovered": the claim took over from an owner that crashed. */
export function isGranted({ outcome }: Result): boolean {
  return outcome === "claimed" || outcome === "recovered";
}

/**
 * Asks until the answer is a refusal, or a grant with enough of its lease left to start work on. `accept` gets it before
 * any other code runs, since that might block the event loop while nothing renews the lease.
 */
export async function acquire<Answer extends Result, T>(
  claim: Claim<Answer>,
  accept: (answer: Answer) => T,
): Promise<T> {
  const { engine, length } = claim;
  if (claim.isHeldHere && !engine.renewer.isReadyFor(length)) await engine.renewer.connect();
  let wasGranted = false;
  try {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const answer = await claim.ask();
      wasGranted = isGranted(answer);
      if (!wasGranted || performance.now() <= trustedUntil(answer.sentAt, length) - length / 3) return accept(answer);
    }
    const message = `Redis answers too slowly for a lease of ${length} ms. Give \`lease\` more time.`;
    throw new OnceguardError("TIMEOUT", message, { outcomeUnknown: true });
  } catch (error) {
    if (wasGranted || (error instanceof OnceguardError && error.outcomeUnknown)) claim.withdraw?.();
    throw error;
  }
}

/** The claim of a once key or a lock. */
export interface KeyClaim {
  session: Session;
  program: Program;
  step: Step & { token: string };
  length: number;
  ask(): Promise<Result>;
}

/** Resolves with the grant or the refusal. A caller that made its `own` token can repeat the claim after a fault. */
export function claimByHand(claim: KeyClaim, own: string | undefined): Promise<Result> {
  const { session, length, ask } = claim;
  const withdraw = own === undefined ? () => withdrawKey(claim) : undefined;
  return acquire({ engine: session.engine, length, isHeldHere: false, ask, withdraw }, (answer) => answer);
}

/** Resolves with the holder, or the refusal. Before the work starts, take turns while `isInLongTurn`. */
export function claimForWork(claim: KeyClaim): Promise<Holder | Result> {
  const { session, step, length, ask } = claim;
  const { engine } = session;
  return acquire({ engine, length, isHeldHere: true, ask, withdraw: () => withdrawKey(claim) }, (answer) =>
    isGranted(answer) ? engine.renewer.hold(step.key, step.token, length, answer) : answer,
  );
}

/** The grants of a batch arrive together. If their work blocks, what has finished could not be recorded until all has. */
export function isInLongTurn(holder: Holder): boolean {
  return performance.now() - holder.readyAt > LONGEST_TURN;
}

/** Lets the event loop run, and claims again if the lease was lost while other work had it. */
export async function takeTurn(holder: Holder, claim: KeyClaim): Promise<Holder | Result> {
  await nextTurn();
  holder.readyAt = performance.now();
  if (holder.isTrusted) return holder;
  holder.stop();
  return claimForWork(claim);
}

function withdrawKey({ session, program, step }: KeyClaim): void {
  const terms = session.terms({ action: step.terms.fields.action.replace(".claim", ".release"), withdraw: true });
  session.engine.insist(program, { key: step.key, token: step.token, terms }).catch(session.engine.warn);
}
