import type { Duration } from "../duration.js";
import type { Key } from "../key.js";
import type { LeaseView, Renewed, RenewOptions, ResetOutcome, Work } from "../lease/types.js";

export interface OnceOptions {
  /** How long a crashed run blocks the key. Renewed while the work runs. Default "30s". */
  lease?: Duration;
  /** How long the result is remembered; "0s" guards only while the work runs. Default "30d". */
  keep?: Duration;
  /** How long a duplicate waits for the first run's result. Default "0s". */
  wait?: Duration;
  /** After a crash: let the next caller run it ("retry", the default), or hold it for a person. */
  onCrash?: "retry" | "hold";
  /** A JSON value. The same key with other content is a mismatch. */
  fingerprint?: unknown;
  /** Ends the waiting early; the call then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export type OnceOutcome<T> =
  | { status: "ran"; value: T }
  | {
      status: "duplicate";
      value: T;
      /** Present when the first run's result could not be stored, or was erased; `value` is then undefined. It says why. */
      omitted?: string;
    }
  | { status: "running" | "mismatch" | "held" };

export interface OnceClaimOptions extends OnceOptions {
  /** Your own random text of 16 characters or more. With it, a claim whose answer was lost can be repeated. */
  token?: string;
}

/** `fence` and `link` of a refusal are those of the run that has, or had, the key. */
export type OnceClaim =
  | { status: "claimed"; token: string; fence: number; attempt: number }
  | { status: "duplicate"; value: unknown; omitted?: string; fence: number; finishedAt: string; link?: string }
  | { status: "running" | "mismatch" | "held"; fence: number; link?: string };

export type OnceState =
  | { status: "free" }
  | LeaseView
  | {
      status: "done" | "failed";
      fence: number;
      attempt: number;
      startedAt: string;
      finishedAt: string;
      /** When it will be forgotten. */
      expiresAt: string;
      link?: string;
      value?: unknown;
      omitted?: string;
    };

export interface OnceResetOptions {
  /** The fence that you saw. If the key has another by now, it is left alone. */
  fence: number;
  /** The status that you saw. If the key has another by now, it is left alone. Without it, so is a key that is done. */
  status?: Exclude<OnceState["status"], "free">;
  /** "free" (the default) lets the work run again; "done" records it as finished. */
  to?: "free" | "done";
  /** With "done", the result that duplicates get. It replaces that of a finished key. */
  value?: unknown;
}

/** A key that is running, crashed or held is left alone: let it finish, or reset it first. */
export interface EraseOutcome {
  status: "erased" | "absent" | LeaseView["status"];
}

export interface OnceMatch {
  key: string;
  status: "done" | "failed";
  fence: number;
  finishedAt: string;
}

export interface Once {
  /** Runs `work` unless this key is running or has finished. If it throws, the key is freed and the error rethrown. */
  <T>(key: Key, work: Work<T>, options?: OnceOptions): Promise<OnceOutcome<T>>;

  /** Takes the key for work that spans processes. Nothing renews this lease but `renew`. */
  claim(key: Key, options?: OnceClaimOptions): Promise<OnceClaim>;
  /** This and the next two reject with LEASE_LOST if the token is not the owner's. */
  renew(key: Key, token: string, options?: RenewOptions): Promise<Renewed>;
  complete(key: Key, token: string, value?: unknown): Promise<{ status: "completed"; omitted?: string }>;
  /** Gives the key up after a failure: free for a retry, or with `hold` kept for a person. */
  release(key: Key, token: string, options?: { hold?: boolean }): Promise<{ status: "released" | "held" }>;

  inspect(key: Key): Promise<OnceState>;
  /** Frees the key or marks it done, if its run is still as you saw it. */
  reset(key: Key, options: OnceResetOptions): Promise<ResetOutcome>;
  /** Removes the key's result, link and fingerprint. It stays done, and duplicates get `omitted` in place of a value. */
  erase(key: Key): Promise<EraseOutcome>;
  /** The remembered keys that begin with `prefix`, in no order. One may come twice. */
  search(prefix: string, options?: { signal?: AbortSignal }): AsyncGenerator<OnceMatch>;
}
