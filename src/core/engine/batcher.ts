// Operations issued together travel in one script call. Two calls are kept in flight, each with about half of what is
// outstanding, so that Node prepares one while Redis runs the other. A lone operation leaves at the end of its tick.
// With only two, a distant Redis would sit idle, so more follow when replies take long or full batches are waiting.

import { performance } from "node:perf_hooks";
import { hasCode, isTransient, OnceguardError } from "../errors.js";
import { Refusal, refusal } from "../redis/faults.js";
import { retryDelay } from "../time.js";
import { type BatchReply, FIRST_DETAIL, MAX_OPERATIONS, type Results } from "./frame.js";
import { beingUpgraded } from "./layout.js";
import type { Operation, Receiver } from "./operation.js";
import { giveUp, Outbox, type Pending } from "./outbox.js";
import type { Program } from "./program.js";

const USUAL_IN_FLIGHT = 2;
const MOST_IN_FLIGHT = 8;
/** The milliseconds of a round trip from which Redis counts as distant. */
const DISTANT = 0.4;
/** After this many milliseconds a reply is likely to be there, unread, behind work that keeps the event loop. */
const OVERDUE = 50;
/** The most operations that a batcher has in flight, unless its program is for high volume. */
export const MAX_UNANSWERED = USUAL_IN_FLIGHT * MAX_OPERATIONS;
/**
 * Splitting fewer operations gains less than the second call costs, which is less for a quick script, and more
 * where it may wait for a disk.
 */
const MIN_OPERATIONS = 16;
const MIN_OPERATIONS_HIGH_VOLUME = 8;
const MIN_OPERATIONS_TO_DISK = 128;

export interface Answer {
  reply: BatchReply;
  results: Results;
  /** The server that was asked. */
  primary: string;
  /** Set when too few replicas have the batch's writes. */
  unconfirmed: OnceguardError | undefined;
}

interface Carrier {
  send(batch: readonly Pending[]): Promise<Answer>;
  /** For how many milliseconds an operation is sent again while Redis does not answer. */
  patience: number;
  program: Program;
  writesToDisk: boolean;
}

/** The operations of one program for one partition. */
export class Batcher {
  private readonly outbox = new Outbox();
  private batchesInFlight = 0;
  private operationsInFlight = 0;
  private lastSentAt = 0;
  private looksThisTick = false;
  private isGathering = false;
  private isDistant = false;
  /** Operations whose batch got no answer. Nothing else leaves before they do, which keeps the order. */
  private unanswered: Pending[] = [];
  private resendTimer: NodeJS.Timeout | undefined;
  private resends = 0;

  constructor(private readonly carrier: Carrier) {}

  get isIdle(): boolean {
    return this.outbox.length + this.operationsInFlight + this.unanswered.length === 0;
  }

  submit(operation: Operation, receiver: Receiver): void {
    this.outbox.push({ operation, receiver, troubledSince: 0, resent: false, maxBatch: MAX_OPERATIONS });
    this.schedule();
  }

  /** Fails every operation that is not in flight. */
  abandon(error: OnceguardError): void {
    clearTimeout(this.resendTimer);
    this.resendTimer = undefined;
    for (const pending of [...this.unanswered.splice(0), ...this.outbox.takeAll()]) giveUp(pending, error);
  }

  private get mayStartBatch(): boolean {
    if (this.batchesInFlight < USUAL_IN_FLIGHT) return true;
    if (this.batchesInFlight >= MOST_IN_FLIGHT) return false;
    if (this.carrier.program.isHighVolume && this.outbox.length >= MAX_OPERATIONS) return true;
    return this.isDistant && this.operationsInFlight + MAX_OPERATIONS <= MAX_UNANSWERED;
  }

  private schedule(): void {
    if (this.looksThisTick) return;
    this.looksThisTick = true;
    process.nextTick(this.look);
  }

  private readonly look = (): void => {
    this.looksThisTick = false;
    if (this.batchesInFlight === 0 || (this.outbox.length >= MIN_OPERATIONS && this.mayStartBatch)) this.flush();
    // The end of one piece of work must not wait until all the pieces after it have had the event loop.
    else if (performance.now() - this.lastSentAt > OVERDUE) this.sendPastLimit();
    // While Redis is busy anyway, a few operations wait for the others that this turn of the event loop brings.
    else if (!this.isGathering && this.mayStartBatch) {
      this.isGathering = true;
      setImmediate(this.flushGathered);
    }
  };

  private readonly flushGathered = (): void => {
    this.isGathering = false;
    this.flush();
  };

  private flush(): void {
    const half = Math.ceil((this.outbox.length + this.operationsInFlight) / USUAL_IN_FLIGHT);
    const { writesToDisk, program } = this.carrier;
    const least = program.isHighVolume ? MIN_OPERATIONS_HIGH_VOLUME : MIN_OPERATIONS;
    const size = Math.min(Math.max(half, writesToDisk ? MIN_OPERATIONS_TO_DISK : least), MAX_OPERATIONS);
    while (this.mayStartBatch && this.sendNext(size));
  }

  private sendPastLimit(): void {
    if (this.operationsInFlight + MIN_OPERATIONS <= MAX_UNANSWERED) this.sendNext(MIN_OPERATIONS);
  }

  /** False if no operation can leave now. */
  private sendNext(size: number): boolean {
    if (this.outbox.length === 0 || this.unanswered.length > 0) return false;
    const batch = this.outbox.nextBatch(size);
    if (batch.length === 0) return false;
    const sentAt = performance.now();
    this.lastSentAt = sentAt;
    this.batchesInFlight++;
    this.operationsInFlight += batch.length;
    this.carrier.send(batch).then(
      (answer) => {
        this.deliver(batch, answer, sentAt);
        this.landed(batch);
      },
      (error: unknown) => {
        this.fail(batch, error, sentAt);
        this.landed(batch);
      },
    );
    return true;
  }

  private landed(batch: Pending[]): void {
    this.batchesInFlight--;
    this.operationsInFlight -= batch.length;
    this.outbox.landed(batch);
    if (this.unanswered.length === 0) {
      if (this.outbox.length > 0) this.schedule();
    } else if (this.batchesInFlight === 0) {
      this.resendTimer = setTimeout(
        () => {
          this.outbox.putBack(this.unanswered.splice(0));
          this.flush();
        },
        retryDelay(this.resends++, 2, 200),
      );
    }
  }

  private deliver(batch: Pending[], { reply, results, unconfirmed }: Answer, sentAt: number): void {
    const again: Pending[] = [];
    const now = Number(reply[2]);
    const { extraEvents } = results;
    const readAt = performance.now();
    this.isDistant = readAt - sentAt > DISTANT;
    let nextDetail = FIRST_DETAIL;

    for (let index = 0; index < batch.length; index++) {
      const pending = batch[index] as Pending;
      const outcome = results.outcome(index);
      const detail = results.hasDetail(index) ? reply[nextDetail++] : undefined;
      if (outcome === "full") giveUp(pending, outOfMemory());
      else if (outcome === "error") giveUp(pending, this.named(refusal(String(detail))));
      else if (outcome === "outdated") giveUp(pending, beingUpgraded());
      else if (outcome === "late") again.push(pending);
      else if (outcome === "missing" && pending.operation.large !== undefined)
        this.outbox.push({ ...pending, operation: pending.operation.large.otherwise });
      else if (unconfirmed !== undefined && (results.isLogged(index) || mayHaveWritten(pending))) {
        pending.resent = true;
        again.push(pending);
      } else {
        const { resent } = pending;
        const [fence, count] = [results.fence(index), results.count(index)];
        pending.receiver.resolve({ outcome, fence, count, detail, extraEvents, now, sentAt, readAt, resent });
      }
    }
    if (again.length > 0) this.holdBack(again, unconfirmed ?? tooLate(), sentAt);
    else this.resends = 0;
  }

  private fail(batch: Pending[], error: unknown, sentAt: number): void {
    if (error instanceof OnceguardError && error.outcomeUnknown) for (const pending of batch) pending.resent = true;
    if (isTransient(error)) this.holdBack(batch, error, sentAt);
    else if (batch.length > 1 && mayConcernOneOperation(error)) {
      for (const pending of batch) pending.maxBatch = Math.ceil(batch.length / 2);
      this.outbox.putBack(batch);
    } else
      for (const pending of batch) giveUp(pending, hasCode(error, "OUT_OF_MEMORY") ? outOfMemory() : this.named(error));
  }

  /** Has an error inside a script name its source file and line. */
  private named(error: unknown): unknown {
    if (!(error instanceof Refusal)) return error;
    return new Refusal(error.code, this.carrier.program.withOrigins(error.message), error.reply, error.outcomeUnknown);
  }

  /** Keeps operations for another try. Each sees at least two, so one lost reply never fails a call. */
  private holdBack(batch: Pending[], error: OnceguardError, sentAt: number): void {
    const now = performance.now();
    const stillHopeful = (pending: Pending, since: number): boolean => {
      const hopeful = pending.troubledSince === 0 || now - pending.troubledSince < this.carrier.patience;
      pending.troubledSince ||= since;
      if (!hopeful) giveUp(pending, error);
      return hopeful;
    };
    this.unanswered.push(...batch.filter((pending) => stillHopeful(pending, sentAt)));
    this.outbox.putBack(this.outbox.takeAll().filter((pending) => stillHopeful(pending, now)));
  }
}

/** Redis refuses a whole call for one key that the user may not touch, and a proxy for one value that is too large. */
function mayConcernOneOperation(error: unknown): boolean {
  return error instanceof Refusal && (error.code === "PERMISSION_DENIED" || error.code === "REDIS_ERROR");
}

function outOfMemory(): OnceguardError {
  return new OnceguardError(
    "OUT_OF_MEMORY",
    "Redis is out of memory, or down to the reserve that is left to other programs, so no new work starts. " +
      "Raise its maxmemory, or remember results for less time with `keep`.",
  );
}

function tooLate(): OnceguardError {
  return new OnceguardError("TIMEOUT", "The claim reached Redis only after the time-out, and was not granted.");
}

/** Of an operation that logged nothing. Looking at a key needs no replica; the repeat of a change does. */
function mayHaveWritten({ operation, resent }: Pending): boolean {
  return resent || operation.token !== undefined || operation.params.startsWork;
}
