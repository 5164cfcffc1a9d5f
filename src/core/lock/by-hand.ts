import { forLatest } from "../latest.js";
import { ownersResult, renewByHand } from "../lease/by-hand.js";
import { isGranted, isStale, refresh, withdraw } from "../lease/claim.js";
import { newToken, storedToken } from "../lease/token.js";
import { optionsReader } from "../options.js";
import type { Session } from "../session.js";
import { LOCK, LockClaimer, type LockSettings, lockField, lockRules } from "./claim.js";
import type { Lock } from "./types.js";

const readClaim = optionsReader("claim", lockRules, ["signal", "token"]);

export function lockByHand(session: Session): Pick<Lock, "claim" | "renew" | "release"> {
  const { engine } = session;
  const claimerFor = forLatest((settings: LockSettings) => new LockClaimer(session, settings));
  const release = forLatest(() => session.terms({ action: "lock.release", byHand: true }));

  return {
    async claim(key, options) {
      const claimer = claimerFor(readClaim(options));
      const token = options?.token ?? newToken();
      const step = { key: lockField(key), token: storedToken(token), terms: claimer.terms };
      const { lease } = claimer.settings;
      try {
        let answer = await claimer.claim(step, step.token, options?.signal);
        if (isStale(answer, lease)) answer = await refresh(engine, LOCK, step, lease);
        return isGranted(answer) ? { status: "claimed", token, fence: answer.fence } : { status: "busy" };
      } catch (error) {
        withdraw(session, LOCK, step, error, options?.token);
        throw error;
      }
    },

    renew: async (key, token, options) => renewByHand(session, lockField(key), token, options),

    async release(key, token) {
      const step = { key: lockField(key), token: storedToken(token), terms: release(undefined) };
      ownersResult(await engine.run(LOCK, step), step.key);
      return { status: "released" };
    },
  };
}
