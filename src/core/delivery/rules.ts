// The options of every consumer. retry.lua applies the policy.
import { parseDuration } from "../duration.js";
import { messageOf } from "../errors.js";
import type { Refusal } from "../handler-call.js";
import { splitField } from "../key.js";
import { leaseRule } from "../lease/rules.js";
import { choice, duration, integer, optional, type Settings } from "../options.js";
import type { RetryAdvice } from "./types.js";

const DEFAULT_ATTEMPTS = 5;
const MAX_RETRY_AFTER = 86_400_000;
const MAX_ERROR_LENGTH = 1000;

export const retryRules = {
  lease: leaseRule,
  maxAttempts: optional(integer(undefined, { max: 1_000_000 })),
  retryFor: optional(duration()),
  backoff: duration("1s"),
  maxBackoff: duration("10m"),
};

export const handlerRules = { ...retryRules, onRefusal: choice("retry", "ignore") };

export const consumeRules = {
  ...handlerRules,
  concurrency: integer(16, { max: 10_000 }),
  pollInterval: optional(duration(undefined, { min: 1, max: 3_600_000 })),
};

type RetrySettings = Settings<typeof retryRules>;
export type ConsumeSettings = Settings<typeof consumeRules>;

/** The part of a take's params that decides what follows a failure. It is stored with each lease. */
export function policyOf({ lease, maxAttempts, retryFor, backoff, maxBackoff }: RetrySettings): RetrySettings {
  maxAttempts ??= retryFor === undefined ? DEFAULT_ATTEMPTS : undefined;
  return { lease, maxAttempts, retryFor, backoff, maxBackoff };
}

export interface Failure {
  error: string;
  retryAfter?: number | undefined;
  deadLetter: boolean;
  /** The work could not start yet, which costs no attempt. */
  isDeferred?: boolean;
}

/** What a handler meant by throwing this. Other libraries' errors have a `retryAfter` too, in units of their own. */
export function failureOf(thrown: unknown): Failure {
  const failure: Failure = { error: messageOf(thrown), deadLetter: false };
  try {
    const { retryAfter, deadLetter }: RetryAdvice = Object(thrown);
    failure.deadLetter = deadLetter === true;
    if (retryAfter !== undefined) failure.retryAfter = parseDuration(retryAfter);
  } catch {
    // Whatever could not be read keeps its default.
  }
  return failure;
}

/** From the gravest to the mildest. */
const REFUSALS: [Refusal, string, Omit<Failure, "error">][] = [
  ["mismatch", "was used before with another fingerprint", { deadLetter: true }],
  ["own", "was held by this same handler. Give the lock a `wait`, and do not nest it", { deadLetter: true }],
  ["inside", "was refused inside once work, which now counts as done. Throw there instead", { deadLetter: true }],
  ["held", "is held for a person", { deadLetter: false }],
  ["running", "is running elsewhere", { deadLetter: false, isDeferred: true }],
  ["busy", "is busy", { deadLetter: false, isDeferred: true }],
];

/** What follows for a delivery whose handler was refused these keys: its work is not done, whatever it returned. */
export function failureOfRefusals(refusals: Map<string, Refusal> | undefined): Failure | undefined {
  if (refusals === undefined) return undefined;
  for (const [refusal, words, failure] of REFUSALS) {
    for (const [field, met] of refusals) {
      const [kind, key] = splitField(field);
      if (met === refusal) return { error: `Its work did not run: the ${kind} key ${key} ${words}.`, ...failure };
    }
  }
  return undefined;
}

/** The payload of a release operation, or of a deferral. */
export function releasePayload(id: string, { error, retryAfter, deadLetter }: Failure): string {
  const wait = retryAfter !== undefined && Math.min(retryAfter, MAX_RETRY_AFTER);
  return JSON.stringify([id, error.slice(0, MAX_ERROR_LENGTH).toWellFormed(), wait, deadLetter]);
}
