// The one way in which a lease of any kind is acquired.
import { performance } from "node:perf_hooks";
import type { Engine } from "../engine/engine.js";
import type { Receiver, Result } from "../engine/operation.js";
import { OnceguardError } from "../errors.js";
import { trustedUntil } from "../renewal/timing.js";

const MAX_TRIES = 4;

export interface Claim<T, Answer extends Result = Result> {
  readonly engine: Engine;
  /** Of the lease, in milliseconds. */
  readonly length: number;
  /** This process will renew the lease. */
  readonly isHeldHere: boolean;
  /** Sends the claim, and waits if it is to. Since its token stays the same, a repeat extends what it was granted. */
  ask(receiver: Receiver<Answer>): void;
  /** Gets the final answer before any other code runs, which might block the event loop while nothing renews a lease. */
  accept(answer: Answer): T;
  /**
   * Has what may be granted renewed until the answer is read, and returns the way to end that. Work that blocks the event
   * loop can keep an answer unread for longer than its lease. This is for claims where that would count as a crash.
   */
  renewUnread?: (() => (() => void) | undefined) | undefined;
  /** Gives back what may have been granted. Absent where the claim will be repeated, and so find its grant again. */
  withdraw?: (() => void) | undefined;
}

/** "recovered": the claim took over from an owner that crashed. */
export function isGranted({ outcome }: Result): boolean {
  return outcome === "claimed" || outcome === "recovered";
}

/** Asks until the answer is a refusal, or a grant with enough of its lease left to start work on. */
export function acquire<T, Answer extends Result>(claim: Claim<T, Answer>): Promise<T> {
  const { renewer } = claim.engine;
  if (claim.isHeldHere && !renewer.isReadyFor(claim.length)) return renewer.connect().then(() => acquire(claim));
  if (!claim.engine.isOpen) return claim.engine.whenOpen(() => acquire(claim));
  return new Promise((resolve, reject) => claim.ask(new Acquisition(claim, resolve, reject)));
}

/** Not an async function, whose promises would cost a duplicate a tenth of its speed. */
class Acquisition<T, Answer extends Result> implements Receiver<Answer> {
  private tries = 1;
  private wasGranted = false;
  private readonly stopRenewing: (() => void) | undefined;

  constructor(
    private readonly claim: Claim<T, Answer>,
    private readonly succeed: (accepted: T) => void,
    private readonly fail: (error: unknown) => void,
  ) {
    this.stopRenewing = claim.isHeldHere ? claim.renewUnread?.() : undefined;
  }

  resolve(answer: Answer): void {
    const { claim } = this;
    const { length } = claim;
    this.wasGranted = isGranted(answer);
    try {
      // A holder finds out for itself what has happened since its answer was read.
      const isLate =
        this.wasGranted &&
        (claim.isHeldHere ? answer.readAt : performance.now()) > trustedUntil(answer.sentAt, length) - length / 3;
      if (isLate && this.tries++ === MAX_TRIES) throw tooSlowFor(length);
      if (isLate) claim.ask(this);
      else {
        this.succeed(claim.accept(answer));
        this.stopRenewing?.();
      }
    } catch (error) {
      this.reject(error);
    }
  }

  reject(error: unknown): void {
    this.stopRenewing?.();
    if (this.wasGranted || (error instanceof OnceguardError && error.outcomeUnknown)) this.claim.withdraw?.();
    this.fail(error);
  }
}

function tooSlowFor(length: number): OnceguardError {
  const message = `Redis answers too slowly for a lease of ${length} ms. Give \`lease\` more time.`;
  return new OnceguardError("TIMEOUT", message, { outcomeUnknown: true });
}
