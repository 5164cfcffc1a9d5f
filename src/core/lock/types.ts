import type { Duration } from "../duration.js";
import type { Key } from "../key.js";
import type { LeaseView, Renewed, RenewOptions, ResetOptions, ResetOutcome, Work } from "../lease/types.js";

export interface LockOptions {
  /** How long a crashed holder blocks the lock. Renewed while the work runs. Default "30s". */
  lease?: Duration;
  /** How long to wait in turn. Default "0s". */
  wait?: Duration;
  /** How many may hold the lock together, up to 1,000. Where callers disagree, the smallest counts. Default 1. */
  limit?: number;
  /** Ends the waiting early; the call then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export type LockOutcome<T> = { status: "ran"; value: T } | { status: "busy" };

export interface LockClaimOptions extends LockOptions {
  /** Your own random text of 16 characters or more. With it, a claim whose answer was lost can be repeated. */
  token?: string;
}

export type LockClaim = { status: "claimed"; token: string; fence: number } | { status: "busy" };

export interface LockState {
  /** "running" while any holder's lease lasts. */
  status: "free" | "running";
  holders: LeaseView[];
  waiting: number;
}

export interface Lock {
  /** Runs `work` while holding the lock, and releases it afterwards. It is not re-entrant. */
  <T>(key: Key, work: Work<T>, options?: LockOptions): Promise<LockOutcome<T>>;

  /** Takes the lock for work that spans processes. Nothing renews this lease but `renew`. */
  claim(key: Key, options?: LockClaimOptions): Promise<LockClaim>;
  /** This and `release` reject with LEASE_LOST if the token is not a holder's. */
  renew(key: Key, token: string, options?: RenewOptions): Promise<Renewed>;
  release(key: Key, token: string): Promise<{ status: "released" }>;

  inspect(key: Key): Promise<LockState>;
  /** Removes the holder that has this fence and status. They are the holder's own, from `holders`. */
  reset(key: Key, options: ResetOptions): Promise<ResetOutcome>;
}
