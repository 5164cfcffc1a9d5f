// Steps issued together travel in one script call. Two calls are kept in flight, each with about half of what is
// outstanding, so that Node prepares one while Redis runs the other. A lone step leaves at the end of its tick.
// With only two, a distant Redis would sit idle, so more follow when replies take long or full batches are waiting.

import { performance } from "node:perf_hooks";
import { hasCode, isTransient, OnceguardError } from "../errors.js";
import { refusal } from "../redis/faults.js";
import { retryDelay } from "../time.js";
import { type BatchReply, FIRST_DETAIL, MAX_STEPS, type Results } from "./frame.js";
import { Queue } from "./queue.js";
import type { Result, Step } from "./step.js";

const USUAL_IN_FLIGHT = 2;
const MOST_IN_FLIGHT = 8;
/** The milliseconds of a round trip from which Redis counts as distant. */
const DISTANT = 0.4;
/** The most steps that a lane has in flight, unless its program is deep. */
export const MAX_UNANSWERED = USUAL_IN_FLIGHT * MAX_STEPS;
/** Splitting fewer steps gains less than the second call costs, which is more where it may wait for a disk. */
const MIN_STEPS = 16;
const MIN_STEPS_TO_DISK = 128;
const MAX_BATCH_CHARACTERS = 256 * 1024;

export interface Pending {
  step: Step;
  resolve(result: Result): void;
  reject(error: unknown): void;
  /** When Redis first failed to answer while this step waited; 0 if it never has. */
  troubledSince: number;
  resent: boolean;
}

export interface Answer {
  reply: BatchReply;
  results: Results;
  /** Set when too few replicas have the batch's writes. */
  unconfirmed: OnceguardError | undefined;
}

interface Carrier {
  send(batch: readonly Pending[]): Promise<Answer>;
  /** For how many milliseconds a step is sent again while Redis does not answer. */
  patience: number;
  isDeep: boolean;
  writesToDisk: boolean;
}

/** The steps of one program for one partition. */
export class Lane {
  private readonly queue = new Queue<Pending>();
  private batchesInFlight = 0;
  private stepsInFlight = 0;
  private scheduled = false;
  private isDistant = false;
  /** Steps whose batch got no answer. Nothing else leaves before they do, which keeps the order. */
  private unanswered: Pending[] = [];
  private resendTimer: NodeJS.Timeout | undefined;
  private resends = 0;

  constructor(private readonly carrier: Carrier) {}

  get isIdle(): boolean {
    return this.queue.length + this.stepsInFlight + this.unanswered.length === 0;
  }

  submit(step: Step): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.queue.push({ step, resolve, reject, troubledSince: 0, resent: false });
      this.schedule();
    });
  }

  /** Fails every step that is not in flight. */
  abandon(error: OnceguardError): void {
    clearTimeout(this.resendTimer);
    this.resendTimer = undefined;
    for (const pending of [...this.unanswered.splice(0), ...this.queue.takeAll()]) giveUp(pending, error);
  }

  private get mayStartBatch(): boolean {
    if (this.batchesInFlight < USUAL_IN_FLIGHT) return true;
    if (this.batchesInFlight >= MOST_IN_FLIGHT) return false;
    if (this.carrier.isDeep && this.queue.length >= MAX_STEPS) return true;
    return this.isDistant && this.stepsInFlight + MAX_STEPS <= MAX_UNANSWERED;
  }

  private schedule(): void {
    if (this.scheduled || !this.mayStartBatch) return;
    this.scheduled = true;
    process.nextTick(this.flushOrGather);
  }

  /** While Redis is busy anyway, a few steps wait for the others that this turn of the event loop brings. */
  private readonly flushOrGather = (): void => {
    if (this.batchesInFlight > 0 && this.queue.length < MIN_STEPS) setImmediate(this.flush);
    else this.flush();
  };

  private readonly flush = (): void => {
    this.scheduled = false;
    if (this.unanswered.length > 0) return;
    const half = Math.ceil((this.queue.length + this.stepsInFlight) / USUAL_IN_FLIGHT);
    const size = Math.min(Math.max(half, this.carrier.writesToDisk ? MIN_STEPS_TO_DISK : MIN_STEPS), MAX_STEPS);
    while (this.mayStartBatch && this.queue.length > 0) this.send(this.take(size));
  };

  private take(size: number): Pending[] {
    const batch: Pending[] = [];
    let characters = 0;
    while (batch.length < size && characters < MAX_BATCH_CHARACTERS && this.queue.length > 0) {
      const pending = this.queue.shift() as Pending;
      characters += pending.step.key.length + (pending.step.payload?.length ?? 0) + (pending.step.weight ?? 0);
      batch.push(pending);
    }
    return batch;
  }

  private send(batch: Pending[]): void {
    const sentAt = performance.now();
    this.batchesInFlight++;
    this.stepsInFlight += batch.length;
    this.carrier.send(batch).then(
      (answer) => {
        this.isDistant = performance.now() - sentAt > DISTANT;
        this.deliver(batch, answer, sentAt);
        this.landed(batch);
      },
      (error: unknown) => {
        if (isTransient(error)) this.holdBack(batch, error, sentAt);
        else for (const pending of batch) giveUp(pending, hasCode(error, "OUT_OF_MEMORY") ? outOfMemory() : error);
        this.landed(batch);
      },
    );
  }

  private landed(batch: Pending[]): void {
    this.batchesInFlight--;
    this.stepsInFlight -= batch.length;
    if (this.unanswered.length === 0) {
      if (this.queue.length > 0) this.schedule();
    } else if (this.batchesInFlight === 0) {
      this.resendTimer = setTimeout(
        () => {
          this.queue.putBack(this.unanswered.splice(0));
          this.flush();
        },
        retryDelay(this.resends++, 2, 200),
      );
    }
  }

  private deliver(batch: Pending[], { reply, results, unconfirmed }: Answer, sentAt: number): void {
    const doubtful: Pending[] = [];
    const now = reply[2];
    let nextDetail = FIRST_DETAIL;

    for (let index = 0; index < batch.length; index++) {
      const pending = batch[index] as Pending;
      const outcome = results.outcome(index);
      const detail = results.hasDetail(index) ? reply[nextDetail++] : undefined;
      if (outcome === "full") giveUp(pending, outOfMemory());
      else if (outcome === "error") giveUp(pending, refusal(String(detail)));
      else if (outcome === "missing" && pending.step.parcel !== undefined)
        this.queue.push({ ...pending, step: pending.step.parcel.otherwise });
      else if (unconfirmed !== undefined && (results.isLogged(index) || mayHaveWritten(pending)))
        doubtful.push(pending);
      else {
        const { resent } = pending;
        pending.resolve({
          outcome,
          fence: results.fence(index),
          tally: results.tally(index),
          detail,
          now,
          sentAt,
          resent,
        });
      }
    }
    if (unconfirmed !== undefined && doubtful.length > 0) this.holdBack(doubtful, unconfirmed, sentAt);
    else this.resends = 0;
  }

  /** Keeps steps for another try. Each sees at least two, so one lost reply never fails a call. */
  private holdBack(batch: Pending[], error: OnceguardError, sentAt: number): void {
    const now = performance.now();
    const stillHopeful = (pending: Pending, since: number): boolean => {
      const hopeful = pending.troubledSince === 0 || now - pending.troubledSince < this.carrier.patience;
      pending.troubledSince ||= since;
      if (!hopeful) giveUp(pending, error, pending.resent);
      return hopeful;
    };
    for (const pending of batch) {
      pending.resent ||= error.outcomeUnknown;
      if (stillHopeful(pending, sentAt)) this.unanswered.push(pending);
    }
    this.queue.putBack(this.queue.takeAll().filter((pending) => stillHopeful(pending, now)));
  }
}

/** Rejects a step with an error that says truly whether this step may have taken effect. */
function giveUp(pending: Pending, error: unknown, outcomeUnknown?: boolean): void {
  if (error instanceof OnceguardError) {
    const unknown = outcomeUnknown ?? (pending.resent || error.outcomeUnknown);
    if (unknown !== error.outcomeUnknown) {
      pending.reject(new OnceguardError(error.code, error.message, { cause: error.cause, outcomeUnknown: unknown }));
      return;
    }
  }
  pending.reject(error);
}

function outOfMemory(): OnceguardError {
  return new OnceguardError(
    "OUT_OF_MEMORY",
    "Redis is out of memory, so no new work starts. Raise its maxmemory, or remember results for less time with `keep`.",
  );
}

/** Of a step that logged nothing. Looking at a key needs no replica; the repeat of a change does. */
function mayHaveWritten({ step, resent }: Pending): boolean {
  return resent || step.token !== undefined || step.terms.startsWork;
}
