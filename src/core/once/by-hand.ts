import type { Reply } from "../engine/operation.js";
import { forLatest } from "../latest.js";
import { ownersResult, renewByHand } from "../lease/by-hand.js";
import { isGranted } from "../lease/claim.js";
import { newToken, storedToken } from "../lease/token.js";
import { flag, optionsReader } from "../options.js";
import { encodeResult, omissionOf } from "../result.js";
import type { Session } from "../session.js";
import { isoTime } from "../time.js";
import { type OnceSettings, onceClaim, onceRules, planClaim } from "./claim.js";
import { planCompletion } from "./complete.js";
import { ONCE, onceField } from "./programs.js";
import { lacksResult, replayOf, withResult } from "./replay.js";
import type { Once } from "./types.js";

const readClaim = optionsReader("claim", onceRules, ["fingerprint", "signal", "token"]);
const readRelease = optionsReader("release", { hold: flag() });

export function onceByHand(session: Session): Pick<Once, "claim" | "renew" | "complete" | "release"> {
  const { engine } = session;
  const planFor = forLatest((settings: OnceSettings) => planClaim(session, settings, true));
  const completion = planCompletion(session, { byHand: true });
  const release = forLatest((hold: boolean) => session.params({ action: "once.release", byHand: true, hold }));

  return {
    async claim(key, options) {
      const plan = planFor(readClaim(options));
      const token = options?.token ?? newToken();
      const field = onceField(key);
      const claim = onceClaim(plan, field, storedToken(token), options);
      let answer = await claim.byHand(options?.token);
      while (lacksResult(answer)) {
        answer = (await withResult(engine, field, answer, options?.signal)) ?? (await claim.byHand(options?.token));
      }
      const { outcome, fence } = answer;
      if (isGranted(answer)) return { status: "claimed", token, fence, attempt: answer.count };

      const [, link, endedAt] = answer.detail as [Buffer, Buffer, Reply];
      const owner = link.length > 0 ? { fence, link: String(link) } : { fence };
      if (outcome !== "duplicate") return { status: outcome as "running" | "mismatch" | "held", ...owner };
      return { status: "duplicate", ...replayOf(answer), finishedAt: isoTime(Number(endedAt)), ...owner };
    },

    renew: async (key, token, options) => renewByHand(session, onceField(key), token, options),

    async complete(key, token, value) {
      const result = encodeResult(value);
      const operation = completion(onceField(key), storedToken(token), result);
      ownersResult(await engine.run(ONCE, operation), operation.key);
      const omitted = omissionOf(result);
      return omitted === undefined ? { status: "completed" } : { status: "completed", omitted };
    },

    async release(key, token, options) {
      const { hold } = readRelease(options);
      const operation = { key: onceField(key), token: storedToken(token), params: release(hold) };
      ownersResult(await engine.run(ONCE, operation), operation.key);
      return { status: hold ? "held" : "released" };
    },
  };
}
