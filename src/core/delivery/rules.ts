// The options of every consumer. retry.lua applies the policy.
import { parseDuration } from "../duration.js";
import { messageOf } from "../errors.js";
import { leaseRule } from "../lease/rules.js";
import { duration, integer, optional, type Settings } from "../options.js";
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

export const consumeRules = {
  ...retryRules,
  concurrency: integer(16, { max: 10_000 }),
  pollInterval: duration("1s", { min: 1, max: 3_600_000 }),
};

type RetrySettings = Settings<typeof retryRules>;
export type ConsumeSettings = Settings<typeof consumeRules>;

/** The part of a take's terms that decides what follows a failure. It is stored with each lease. */
export function policyOf({ lease, maxAttempts, retryFor, backoff, maxBackoff }: RetrySettings): RetrySettings {
  maxAttempts ??= retryFor === undefined ? DEFAULT_ATTEMPTS : undefined;
  return { lease, maxAttempts, retryFor, backoff, maxBackoff };
}

export interface Failure {
  error: string;
  retryAfter?: number | undefined;
  deadLetter: boolean;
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

/** The payload of a release step. */
export function releasePayload(id: string, { error, retryAfter, deadLetter }: Failure): string {
  const wait = retryAfter !== undefined && Math.min(retryAfter, MAX_RETRY_AFTER);
  return JSON.stringify([id, error.slice(0, MAX_ERROR_LENGTH).toWellFormed(), wait, deadLetter]);
}
