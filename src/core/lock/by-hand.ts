import { forLatest } from "../latest.js";
import { ownersResult, renewByHand } from "../lease/by-hand.js";
import { isGranted } from "../lease/claim.js";
import { newToken, storedToken } from "../lease/token.js";
import { optionsReader } from "../options.js";
import type { Session } from "../session.js";
import { LOCK, LockClaimer, type LockSettings, lockField, lockRules } from "./claim.js";
import type { Lock } from "./types.js";

const readClaim = optionsReader("claim", lockRules, ["signal", "token"]);

export function lockByHand(session: Session): Pick<Lock, "claim" | "renew" | "release"> {
  const { engine } = session;
  const claimerFor = forLatest((settings: LockSettings) => new LockClaimer(session, settings));
  const release = forLatest(() => session.params({ action: "lock.release", byHand: true }));

  return {
    async claim(key, options) {
      const claimer = claimerFor(readClaim(options));
      const token = options?.token ?? newToken();
      const claim = claimer.claim(lockField(key), storedToken(token), options?.signal);
      const answer = await claim.byHand(options?.token);
      return isGranted(answer) ? { status: "claimed", token, fence: answer.fence } : { status: "busy" };
    },

    renew: async (key, token, options) => renewByHand(session, lockField(key), token, options),

    async release(key, token) {
      const operation = { key: lockField(key), token: storedToken(token), params: release(undefined) };
      ownersResult(await engine.run(LOCK, operation), operation.key);
      return { status: "released" };
    },
  };
}
