import type { Params, Result } from "../engine/operation.js";
import { invalid } from "../errors.js";
import { HandlerCall } from "../handler-call.js";
import { LeaseContext } from "../lease/context.js";
import { type Holder, leaseLost } from "../lease/holder.js";
import type { TransferableContext } from "../lease/types.js";
import { type Job, jobToken } from "./job.js";
import { CONSUME } from "./programs.js";
import type { DeliveryQueue } from "./queue.js";
import { type Failure, failureOfRefusals, releasePayload } from "./rules.js";
import type { Take } from "./take.js";

/** Deleting a value takes Redis as long as reading this many bytes. */
const VALUE_WEIGHT = 64;

/** A job whose lease this process holds and renews. */
export interface Attempt {
  job: Job;
  holder: Holder;
}

export function hold(queue: DeliveryQueue, { token, result, jobs }: Take, lease: number): Attempt[] {
  const { renewer } = queue.engine;
  return jobs.map((job) => {
    const grant = { fence: job.fence, count: job.attempt, sentAt: result.sentAt };
    return { job, holder: renewer.hold(queue.leaseField(job.id), token, lease, grant, queue.partition) };
  });
}

export class DeliveryContext extends LeaseContext implements TransferableContext {
  readonly #attempt: Attempt;

  constructor(attempt: Attempt) {
    super(attempt.holder);
    this.#attempt = attempt;
  }

  get handOver(): () => string {
    const { job, holder } = this.#attempt;
    return () => {
      if (holder.slot === undefined && !holder.isHandedOver)
        throw invalid("This delivery has no lease left to hand over.");
      return jobToken(holder.handOver(), job.id);
    };
  }
}

/** Names the batches of one key of a gather. */
export function batchName(queue: DeliveryQueue, key: string): string {
  return `${queue.engine.settings.namespace} ${queue.id} ${key}`;
}

export function callFor(queue: DeliveryQueue, { job }: Attempt, owners: readonly object[]): HandlerCall {
  return new HandlerCall(owners, queue.kind === "gather" ? batchName(queue, job.about.key as string) : undefined);
}

/**
 * How a call of the handler ends its attempt; undefined for a success. A handler that throws after it was refused a key
 * has most likely thrown for that reason, so only its advice to give up counts for more.
 */
export function endingOf(call: HandlerCall, onRefusal: string, thrown: Failure | undefined): Failure | undefined {
  if (onRefusal === "ignore" || thrown?.deadLetter) return thrown;
  return failureOfRefusals(call.refusals) ?? thrown;
}

/** Ends attempts. It keeps trying while Redis is away, and rejects once their lease can no longer be trusted. */
export class Settler {
  private readonly completeParams: Params;

  constructor(private readonly queue: DeliveryQueue) {
    this.completeParams = queue.params("complete", { countsValues: queue.kind === "list" || undefined });
  }

  /** Acknowledges attempts of one take and label in one operation. Returns those that were no longer this caller's. */
  async complete(attempts: Attempt[]): Promise<Attempt[]> {
    const fields = JSON.stringify(attempts.map(({ holder }) => holder.key));
    const { outcome, detail, resent } = await this.finish(attempts, this.completeParams, fields);
    // After a lost reply the leases are gone either way. While they can be trusted, nobody else has ended them.
    if (outcome === "lost") return attempts.filter(({ holder }) => !(resent && holder.isTrusted));
    const lost = (detail as Buffer[] | undefined)?.map(String);
    return lost === undefined ? [] : attempts.filter(({ holder }) => lost.includes(holder.key));
  }

  async release(attempt: Attempt, failure: Failure): Promise<void> {
    const params = this.queue.params(failure.isDeferred ? "defer" : "release");
    const payload = releasePayload(attempt.job.id, failure);
    const { outcome, resent } = await this.finish([attempt], params, payload);
    if (outcome === "lost" && !resent) throw leaseLost(attempt.holder.key);
  }

  private async finish(attempts: Attempt[], params: Params, payload: string): Promise<Result> {
    const { job, holder } = attempts[0] as Attempt;
    const operation = {
      key: this.queue.auditKey(job.about.label),
      params,
      token: holder.token,
      payload,
      touches: this.queue.keys,
      weight: VALUE_WEIGHT * attempts.length * job.values.length,
    };
    for (const attempt of attempts) attempt.holder.isFinishing = true;
    try {
      return await holder.finishWith(CONSUME, operation, true);
    } finally {
      for (const attempt of attempts) attempt.holder.stop();
    }
  }
}
