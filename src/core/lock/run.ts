import { currentCall } from "../handler-call.js";
import type { Key } from "../key.js";
import { forLatest } from "../latest.js";
import { LeaseContext } from "../lease/context.js";
import { leaseLost } from "../lease/holder.js";
import { newToken, sharedToken } from "../lease/token.js";
import type { Work } from "../lease/types.js";
import { callable, optionsReader } from "../options.js";
import type { Session } from "../session.js";
import { LOCK, LockClaimer, type LockSettings, lockField, lockRules } from "./claim.js";
import type { LockOptions, LockOutcome } from "./types.js";

const readOptions = optionsReader("lock", lockRules, ["signal"]);

type RunLocked = <T>(key: Key, work: Work<T>, options?: LockOptions) => Promise<LockOutcome<T>>;

export function runLocked(session: Session): RunLocked {
  const { engine } = session;
  const claimerFor = forLatest((settings: LockSettings) => new LockClaimer(session, settings));
  const release = forLatest((failed?: true) => session.params({ action: "lock.release", failed }));

  return async <T>(key: Key, work: Work<T>, options?: LockOptions): Promise<LockOutcome<T>> => {
    callable(work, "The work");
    const claimer = claimerFor(readOptions(options));
    const field = lockField(key);
    // A waiter is woken by its token.
    const claim = claimer.claim(field, claimer.wait > 0 ? newToken() : sharedToken(field), options?.signal);

    let answer = await claim.forWork();
    while (claim.isInLongTurn) answer = await claim.takeTurn(answer);
    const { holder } = claim;
    currentCall()?.note(field, answer.outcome, holder);
    if (holder === undefined) return { status: "busy" };

    let value: T;
    try {
      value = await work(new LeaseContext(holder));
    } catch (error) {
      await holder.finish(LOCK, release(true)).catch(engine.warn);
      throw error;
    }

    // Where Redis cannot confirm that the lock was held to the end, the holder's own clock can.
    const wasTrusted = holder.isTrusted;
    let wasHeld = wasTrusted;
    try {
      const { outcome, resent } = await holder.finish(LOCK, release(undefined));
      wasHeld = outcome === "released" || (resent && wasTrusted);
    } catch (error) {
      engine.warn(error);
    }
    if (!wasHeld) throw leaseLost(field, { value });
    return { status: "ran", value };
  };
}
