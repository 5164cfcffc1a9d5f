import type { Duration } from "../duration.js";

/** What guarded work is given. It can be destructured. */
export interface WorkContext {
  /** Rises with every new owner of the key. Give it to a resource that can refuse an older one. */
  readonly fence: number;
  /** 1 for the first try, then one more after each failure or crash. Always 1 under a lock. */
  readonly attempt: number;
  /** Aborts when the lease was reset, or can no longer be trusted. The work should then stop. */
  readonly signal: AbortSignal;
  /** Sets a label that others see when they inspect the key. */
  readonly progress: (label: string) => Promise<void>;
  /** Calls the listener now, and after each renewal, with the milliseconds for which the lease is certain. */
  readonly onTrust: (listener: (ms: number) => void) => void;
}

export type Work<T> = (context: WorkContext) => T | Promise<T>;

/** For work that Onceguard starts, such as a tick, and that may go on in another process. */
export interface TransferableContext extends WorkContext {
  /**
   * Stops renewing the lease, and records nothing when the handler returns. Renew it and end it by hand, from any
   * process, with the token that this returns.
   */
  readonly handOver: () => string;
}

export interface RenewOptions {
  /** Default: the lease of the claim. */
  lease?: Duration;
  /** A label that others see when they inspect the key. */
  progress?: string;
}

export interface Renewed {
  status: "renewed";
  fence: number;
  expiresAt: string;
}

/** The run as you saw it, such as a holder of a lock or the run of a schedule. */
export interface ResetOptions {
  fence: number;
  /** If the run has another status by now, it is left alone. */
  status?: LeaseView["status"];
}

/** "changed": the key is no longer as you saw it, and was left alone. "absent": there was nothing to reset. */
export interface ResetOutcome {
  status: "reset" | "changed" | "absent";
}

export interface LeaseView {
  /** "crashed": past its deadline and free to take. "held": waiting for a person. */
  status: "running" | "crashed" | "held";
  fence: number;
  attempt: number;
  startedAt: string;
  /** When the lease ends, or ended, unless it is renewed. */
  expiresAt: string;
  who?: string;
  link?: string;
  progress?: string;
}

export interface KeyLeases {
  /** The feature: "once", "lock", "schedule" and so on. */
  kind: string;
  key: string;
  /** One, except for a lock with a limit. */
  holders: LeaseView[];
  waiting: number;
}

export interface LeasesOptions {
  /** Only this feature's leases. */
  kind?: string;
}
