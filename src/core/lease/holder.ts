// The owner's side of a lease: for how long it can be trusted, and the operation that ends it.

import { performance } from "node:perf_hooks";
import type { Engine } from "../engine/engine.js";
import type { Operation, Params, Result } from "../engine/operation.js";
import type { Partition } from "../engine/partition.js";
import type { Program } from "../engine/program.js";
import { isTransient, OnceguardError } from "../errors.js";
import { splitField } from "../key.js";
import type { Listener, Slot } from "../renewal/thread.js";
import { renewalOverdue, trustedUntil } from "../renewal/timing.js";
import { timerDelay } from "../time.js";
import { LABEL, RENEW, RENEW_PARAMS } from "./programs.js";
import { progressRule } from "./rules.js";

/** The answer that gave a lease. */
export type Grant = Pick<Result, "fence" | "count" | "sentAt">;

export function leaseLost(field: string, details?: { value: unknown }): OnceguardError {
  const [kind, key] = splitField(field);
  const message = `The ${kind} lease on ${key} is no longer this caller's: it ran out and was taken over, was reset, or has ended.`;
  return new OnceguardError("LEASE_LOST", message, details);
}

export class Holder implements Listener {
  readonly fence: number;
  readonly attempt: number;
  /** Set by the renewer, while the lease is being renewed. */
  slot: Slot | undefined;
  index = -1;
  /** On the clock of `performance.now()`. */
  trustUntil: number;
  /** Why the work should stop, once it should. */
  abortReason: OnceguardError | undefined;
  /** Cheaper than listening to `signal`. */
  onAbort: ((reason: OnceguardError) => void) | undefined;
  isHandedOver = false;
  /** The work is over. Its signal no longer aborts, and a refused renewal may only mean that the lease has ended. */
  isFinishing = false;
  private readonly askedAt: number;
  /** When to renew from here, should the thread not have by then. */
  private helpAt: number;
  private controller: AbortController | undefined;
  private trustListeners: ((ms: number) => void)[] | undefined;

  constructor(
    private readonly engine: Engine,
    readonly key: string,
    readonly token: string,
    private readonly length: number,
    grant: Grant,
    readonly partition: Partition,
  ) {
    this.fence = grant.fence;
    this.attempt = grant.count || 1;
    this.askedAt = grant.sentAt;
    this.trustUntil = trustedUntil(grant.sentAt, length);
    this.helpAt = renewalOverdue(grant.sentAt, length);
  }

  /** Made on first use: most work never looks, and an AbortSignal costs more than the rest of a claim. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (!this.isTrusted && this.abortReason !== undefined) this.controller.abort(this.abortReason);
    return this.controller.signal;
  }

  /** Whether the lease has been this holder's from its claim until now. Aborts the signal on finding that it has not. */
  get isTrusted(): boolean {
    const now = performance.now();
    if (now - this.askedAt > this.length / 4) this.engine.renewer.catchUp();
    if (now < this.trustUntil) return this.abortReason === undefined;
    if (!this.isFinishing && this.abortReason === undefined) {
      const message = `The lease on ${splitField(this.key)[1]} could not be renewed in time, so another run may start.`;
      this.abort(new OnceguardError("LEASE_LOST", message));
    }
    return false;
  }

  /** Work that was cut off with its lease, or whose error says that its outcome is unknown, may have had its effect. */
  isAsGoodAsCrashed(error: unknown): boolean {
    return !this.isTrusted || (error as { outcomeUnknown?: unknown } | null | undefined)?.outcomeUnknown === true;
  }

  onTrust(listener: (ms: number) => void): void {
    const ms = this.isTrusted ? Math.max(this.trustUntil - performance.now(), 0) : 0;
    this.trustListeners = [...(this.trustListeners ?? []), listener];
    listener(ms);
  }

  /** Renewals go on after an abort, too: work that ignores its signal is still better off with nobody beside it. */
  onRenewed(sentAt: number): void {
    this.trustUntil = Math.max(this.trustUntil, trustedUntil(sentAt, this.length));
    this.helpAt = Math.max(this.helpAt, renewalOverdue(sentAt, this.length));
    if (this.abortReason !== undefined || this.isFinishing) return;
    for (const listener of this.trustListeners ?? []) {
      try {
        listener(Math.max(this.trustUntil - performance.now(), 0));
      } catch (error) {
        this.engine.warn(error);
      }
    }
  }

  onRefused(): void {
    this.helpAt = Number.POSITIVE_INFINITY;
    if (!this.isFinishing) this.abort(leaseLost(this.key));
  }

  /**
   * Aborts a lease that has run out, and returns when to look again. The thread needs a new connection, which a server
   * that is full or has a new password refuses, so a renewal that is overdue is also sent on the guard's own.
   */
  attend(now: number): number {
    const abortAt = this.isTrusted ? this.trustUntil : Number.POSITIVE_INFINITY;
    if (now >= this.helpAt) {
      this.helpAt = now + this.length / 6;
      void this.renew(RENEW);
    }
    return Math.min(this.helpAt, abortAt);
  }

  /** Never rejects for a fault of Redis: a label is not worth failing the work. */
  progress(label: string): Promise<void> {
    return this.renew(LABEL, progressRule(label, "The progress label"));
  }

  /**
   * Ends the lease with this operation. If Redis does not answer, the operation is repeated in the background for as
   * long as the guard is open. The caller gets the error at once, or with `patient` only when the lease can no longer
   * be trusted.
   */
  finish(program: Program, params: Params, payload?: string | Buffer, patient = false): Promise<Result> {
    return this.finishWith(program, { key: this.key, token: this.token, params, payload }, patient);
  }

  /** `finish`, for an operation that has more to it. */
  async finishWith(program: Program, operation: Operation, patient = false): Promise<Result> {
    this.isFinishing = true;
    try {
      return await this.engine.runEnding(program, operation, this.partition);
    } catch (error) {
      if (!isTransient(error)) throw error;
      const repeating = this.engine.runUntilAnswered(program, operation, this.partition, error.outcomeUnknown);
      repeating.catch(this.engine.warn);
      if (!patient) throw error;
      return await this.whileTrusted(repeating, error);
    } finally {
      this.stop();
    }
  }

  /** Leaves renewing and ending the lease to whoever is given the token that this returns. */
  handOver(): string {
    this.isHandedOver = true;
    this.stop();
    return this.token;
  }

  /** Stops renewing. The lease runs out unless an operation ends it. */
  stop(): void {
    this.isFinishing = true;
    this.engine.renewer.remove(this);
  }

  abort(reason: OnceguardError): void {
    if (this.abortReason !== undefined) return;
    this.abortReason = reason;
    this.controller?.abort(reason);
    this.onAbort?.(reason);
  }

  private async renew(program: Program, label?: string): Promise<void> {
    if (this.slot === undefined) return;
    const { key, token, engine } = this;
    try {
      const operation = {
        key,
        token,
        params: RENEW_PARAMS,
        payload: label,
        order: label === undefined ? undefined : key,
      };
      const { outcome, sentAt } = await engine.run(program, operation, this.partition);
      if (outcome === "lost") this.onRefused();
      else if (program === RENEW) this.onRenewed(sentAt);
    } catch (error) {
      if (!isTransient(error)) engine.warn(error);
    }
  }

  private whileTrusted(answer: Promise<Result>, error: OnceguardError): Promise<Result> {
    return new Promise((resolve, reject) => {
      let timer: NodeJS.Timeout | undefined;
      const check = (): void => {
        this.engine.renewer.catchUp();
        const left = this.trustUntil - performance.now();
        if (left > 0) timer = setTimeout(check, timerDelay(left));
        else reject(error);
      };
      check();
      answer.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }
}
