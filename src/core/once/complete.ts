import type { Operation, Params } from "../engine/operation.js";
import { newToken } from "../lease/token.js";
import type { Session } from "../session.js";

/** The length from which a result is sent ahead of its operation. */
const SENT_AHEAD_LENGTH = 6 * 1024;

type Completion = (key: string, token: string, result: string) => Operation;

/** `fields` has `byHand`, or the `keep` of the claim. */
export function planCompletion(session: Session, fields: { byHand: true } | { keep: number }): Completion {
  const params = session.params({ action: "once.complete", ...fields });
  let largeParams: Params | undefined;

  return (key, token, result) => {
    if (result.length < SENT_AHEAD_LENGTH) return { key, token, params, payload: result };
    largeParams ??= session.params({ ...params.fields, isLarge: true });
    const value = Buffer.from(result);
    const large = { name: newToken(), value, otherwise: { key, token, params, payload: value } };
    return { key, token, params: largeParams, payload: `${value.length} ${large.name}`, large, weight: value.length };
  };
}
