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
    if (result.length < PARCEL_LENGTH) return { key, token, terms, payload: result };
    parcelTerms ??= session.terms({ ...terms.fields, parcel: true });
    const value = Buffer.from(result);
    const parcel = { name: newToken(), value, otherwise: { key, token, terms, payload: value } };
    return { key, token, terms: parcelTerms, payload: `${value.length} ${parcel.name}`, parcel, weight: value.length };
  };
}
