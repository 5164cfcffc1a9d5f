import { messageOf, OnceguardError } from "../errors.js";
import { currentCall } from "../handler-call.js";
import { type Key, splitField } from "../key.js";
import { forLatest } from "../latest.js";
import { LeaseContext } from "../lease/context.js";
import { leaseLost } from "../lease/holder.js";
import { sharedToken } from "../lease/token.js";
import type { Work } from "../lease/types.js";
import { callable, optionsReader } from "../options.js";
import { encodeResult, omissionOf } from "../result.js";
import type { Session } from "../session.js";
import { type OnceSettings, onceClaim, onceRules, planClaim } from "./claim.js";
import { planCompletion } from "./complete.js";
import { ONCE, onceField } from "./programs.js";
import { lacksResult, replayOf, withResult } from "./replay.js";
import type { OnceOptions, OnceOutcome } from "./types.js";

const readOptions = optionsReader("once", onceRules, ["fingerprint", "signal"]);

type RunOnce = <T>(key: Key, work: Work<T>, options?: OnceOptions) => Promise<OnceOutcome<T>>;

export function runOnce(session: Session): RunOnce {
  const { engine } = session;
  const planFor = forLatest((settings: OnceSettings) => planClaim(session, settings));
  const completion = forLatest((keep: number) => planCompletion(session, { keep }));

  return async <T>(key: Key, work: Work<T>, options?: OnceOptions): Promise<OnceOutcome<T>> => {
    callable(work, "The work");
    const plan = planFor(readOptions(options));
    const { keep, onCrash } = plan;
    const field = onceField(key);
    const token = sharedToken(field);
    const claim = onceClaim(plan, field, token, options);

    let answer = await claim.forWork();
    while (claim.isInLongTurn || lacksResult(answer)) {
      if (claim.holder !== undefined) answer = await claim.takeTurn(answer);
      else answer = (await withResult(engine, field, answer)) ?? (await claim.forWork());
    }
    const { holder } = claim;
    const call = currentCall();
    call?.note(field, answer.outcome, holder);
    if (holder === undefined) {
      const status = answer.outcome as "duplicate" | "running" | "mismatch" | "held";
      return (status === "duplicate" ? { status, ...replayOf(answer) } : { status }) as OnceOutcome<T>;
    }

    const inner = call?.forOnceWork();
    let value: T;
    try {
      const context = new LeaseContext(holder);
      value = await (inner === undefined ? work(context) : inner.start(work, context, undefined));
      inner?.end(keep > 0);
    } catch (error) {
      inner?.end();
      const doubtful = holder.isAsGoodAsCrashed(error);
      const params = session.params({ action: "once.release", doubtful, hold: doubtful && onCrash === "hold" });
      await holder.finish(ONCE, params).catch(engine.warn);
      throw error;
    }

    const encoded = keep === 0 ? "" : encodeResult(value);
    try {
      answer = await holder.finishWith(ONCE, completion(keep)(field, token, encoded), true);
    } catch (cause) {
      const message = `The work for ${splitField(field)[1]} finished but is not yet recorded, so it may run again. ${messageOf(cause)}`;
      throw new OnceguardError("NOT_RECORDED", message, { cause, value, outcomeUnknown: true });
    }
    // With nothing kept, a completion whose reply was lost leaves no trace for its repeat to find.
    if (answer.outcome === "lost" && !(keep === 0 && answer.resent && holder.abortReason === undefined)) {
      throw leaseLost(field, { value });
    }
    const omitted = omissionOf(encoded);
    if (omitted !== undefined) {
      const message = `${splitField(field)[1]} is done, but duplicates will not get its result: ${omitted}.`;
      engine.warn(new OnceguardError("RESULT_NOT_STORED", message));
    }
    return { status: "ran", value };
  };
}
