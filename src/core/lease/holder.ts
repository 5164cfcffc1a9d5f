// The owner's side of a lease. It is trusted from the moment its request left, for its length less a margin, on a
// clock that never jumps. Redis counts from a later moment, so `signal` aborts before anyone else can have the key.

import { performance } from "node:perf_hooks";
import type { Engine } from "../engine/engine.js";
import type { Partition } from "../engine/partition.js";
import { Program } from "../engine/program.js";
import { type Result, type Step, Terms } from "../engine/step.js";
import { isTransient, OnceguardError } from "../errors.js";
import { splitField } from "../key.js";
import { timerDelay } from "../time.js";
import { leaseLua } from "./fragments.js";
import renewLua from "./renew.lua";
import { progressRule } from "./rules.js";

/** A program of its own, so that renewals never queue behind claims. */
export const RENEW: Program = new Program(leaseLua, { lua: renewLua }).unconfirmed();
const RENEW_TERMS = new Terms({ action: "lease.renew" });

/** When to renew a lease that was asked for at `sentAt`. */
export function renewalDue(sentAt: number, length: number): number {
  return sentAt + length / 3;
}

/** Until when a lease that was asked for at `sentAt` can be relied on. */
export function trustedUntil(sentAt: number, length: number): number {
  return sentAt + length - Math.min(length / 10, 1000);
}

export function leaseLost(field: string, details?: { value: unknown }): OnceguardError {
  const [kind, key] = splitField(field);
  const message = `The ${kind} lease on ${key} is no longer this caller's: it ran out and was taken over, was reset, or has ended.`;
  return new OnceguardError("LEASE_LOST", message, details);
}

export class Holder {
  readonly fence: number;
  readonly attempt: number;
  /** Its index in the renewer, or -1 once it has stopped. */
  place = -1;
  renewAt: number;
  /** Why the work should stop, once it should. */
  abortReason: OnceguardError | undefined;
  isHandedOver = false;
  private trustUntil: number;
  private isRenewing = false;
  private isFinishing = false;
  private controller: AbortController | undefined;
  private trustListeners: ((ms: number) => void)[] | undefined;

  constructor(
    private readonly engine: Engine,
    readonly key: string,
    readonly token: string,
    private readonly length: number,
    claim: Result,
    readonly partition: Partition | undefined,
  ) {
    this.fence = claim.fence;
    this.attempt = claim.tally || 1;
    this.renewAt = renewalDue(claim.sentAt, length);
    this.trustUntil = trustedUntil(claim.sentAt, length);
  }

  /** Made on first use: most work never looks, and an AbortSignal costs more than the rest of a claim. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (!this.isFinishing) this.checkTrust(performance.now());
    if (this.abortReason !== undefined) this.controller.abort(this.abortReason);
    return this.controller.signal;
  }

  /** Whether the lease has been certain from its claim until now. */
  get isTrusted(): boolean {
    return this.abortReason === undefined && performance.now() < this.trustUntil;
  }

  /** Work that was cut off with its lease, or whose error says that its outcome is unknown, may have had its effect. */
  isAsGoodAsCrashed(error: unknown): boolean {
    return !this.isTrusted || (error as { outcomeUnknown?: unknown } | null | undefined)?.outcomeUnknown === true;
  }

  onTrust(listener: (ms: number) => void): void {
    this.trustListeners = [...(this.trustListeners ?? []), listener];
    listener(this.abortReason === undefined ? Math.max(this.trustUntil - performance.now(), 0) : 0);
  }

  /** Never rejects for a fault of Redis: a label is not worth failing the work. */
  progress(label: string): Promise<void> {
    return this.renew(progressRule(label, "The progress label"));
  }

  /** Renews if that is due or nearly so, which keeps renewals together. Returns when to look again. */
  attend(now: number): number {
    if (this.place < 0) return Number.POSITIVE_INFINITY;
    if (!this.isFinishing) this.checkTrust(now);
    if (!this.isRenewing && now >= this.renewAt - this.length / 12) {
      this.isRenewing = true;
      void this.renew().then(() => {
        this.isRenewing = false;
        if (this.place >= 0) this.engine.renewer.attendBy(this.renewAt);
      });
    }
    const abortAt = this.abortReason !== undefined || this.isFinishing ? Number.POSITIVE_INFINITY : this.trustUntil;
    return this.isRenewing ? abortAt : Math.min(this.renewAt, abortAt);
  }

  /**
   * Ends the lease with this step. If Redis does not answer, the step is repeated in the background for as long as the
   * guard is open. The caller gets the error at once, or with `patient` only when the lease can no longer be trusted.
   */
  finish(program: Program, terms: Terms, payload?: string | Buffer, patient = false): Promise<Result> {
    return this.finishWith(program, { key: this.key, token: this.token, terms, payload }, patient);
  }

  /** `finish`, for a step that has more to it. */
  async finishWith(program: Program, step: Step, patient = false): Promise<Result> {
    this.isFinishing = true;
    try {
      return await this.engine.run(program, step, this.partition);
    } catch (error) {
      if (!isTransient(error)) throw error;
      const insisting = this.engine.insist(program, step, this.partition, error.outcomeUnknown);
      insisting.catch(this.engine.warn);
      if (!patient) throw error;
      return await this.whileTrusted(insisting, error);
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

  /** Stops renewing. The lease runs out unless a step ends it. */
  stop(): void {
    this.isFinishing = true;
    this.engine.renewer.remove(this);
  }

  abort(reason: OnceguardError): void {
    this.abortReason ??= reason;
    this.controller?.abort(this.abortReason);
  }

  private checkTrust(now: number): void {
    if (now < this.trustUntil || this.abortReason !== undefined) return;
    const message = `The lease on ${splitField(this.key)[1]} could not be renewed in time, so another run may start.`;
    this.abort(new OnceguardError("LEASE_LOST", message));
  }

  /** Goes on after an abort, too: work that ignores its signal is still better off with nobody beside it. */
  private async renew(progress?: string): Promise<void> {
    if (this.place < 0) return;
    try {
      const step = { key: this.key, token: this.token, terms: RENEW_TERMS, payload: progress };
      const { outcome, sentAt } = await this.engine.run(RENEW, step, this.partition);
      if (this.isFinishing) this.renewAt = renewalDue(sentAt, this.length);
      else if (outcome === "renewed") this.extend(sentAt);
      else {
        this.renewAt = Number.POSITIVE_INFINITY;
        this.abort(leaseLost(this.key));
      }
    } catch (error) {
      this.renewAt = performance.now() + this.length / 6;
      if (!isTransient(error)) this.engine.warn(error);
    }
  }

  private extend(sentAt: number): void {
    this.renewAt = renewalDue(sentAt, this.length);
    this.trustUntil = Math.max(this.trustUntil, trustedUntil(sentAt, this.length));
    if (this.abortReason !== undefined) return;
    for (const listener of this.trustListeners ?? []) listener(Math.max(this.trustUntil - performance.now(), 0));
  }

  private whileTrusted(answer: Promise<Result>, error: OnceguardError): Promise<Result> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(reject, timerDelay(this.trustUntil - performance.now()), error);
      answer.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }
}
