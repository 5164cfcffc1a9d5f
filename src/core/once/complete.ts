import type { Step, Terms } from "../engine/step.js";
import { newToken } from "../lease/token.js";
import type { Session } from "../session.js";

/** The length from which a result is sent as a parcel. */
const PARCEL_LENGTH = 6 * 1024;

type Completion = (key: string, token: string, result: string) => Step;

/** `fields` has `byHand`, or the `keep` of the claim. */
export function planCompletion(session: Session, fields: { byHand: true } | { keep: number }): Completion {
  const terms = session.terms({ action: "once.complete", ...fields });
  let parcelTerms: Terms | undefined;

  return (key, token, result) => {
    const whole = { key, token, terms, payload: result };
    if (result.length < PARCEL_LENGTH) return whole;
    parcelTerms ??= session.terms({ ...terms.fields, parcel: true });
    const parcel = { name: newToken(), value: result, otherwise: whole };
    return {
      key,
      token,
      terms: parcelTerms,
      payload: `${result.length} ${parcel.name}`,
      parcel,
      weight: result.length,
    };
  };
}
