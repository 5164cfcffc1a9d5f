import type { Result } from "../engine/step.js";
import type { Key } from "../key.js";
import { forLatest } from "../latest.js";
import { isGranted, isStale, refresh, withdraw } from "../lease/claim.js";
import { LeaseContext } from "../lease/context.js";
import { leaseLost } from "../lease/holder.js";
import { newToken } from "../lease/token.js";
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
  const release = forLatest((failed?: true) => session.terms({ action: "lock.release", failed }));

  return async <T>(key: Key, work: Work<T>, options?: LockOptions): Promise<LockOutcome<T>> => {
    callable(work, "The work");
    const claimer = claimerFor(readOptions(options));
    const { lease } = claimer.settings;
    const token = newToken();
    const step = { key: lockField(key), token, terms: claimer.terms };

    let answer: Result;
    try {
      answer = await claimer.claim(step, token, options?.signal);
      if (isStale(answer, lease)) answer = await refresh(engine, LOCK, step, lease);
    } catch (error) {
      withdraw(session, LOCK, step, error);
      throw error;
    }
    if (!isGranted(answer)) return { status: "busy" };

    const holder = engine.renewer.hold(step.key, token, lease, answer);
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
    if (!wasHeld) throw leaseLost(step.key, { value });
    return { status: "ran", value };
  };
}
