import { performance } from "node:perf_hooks";
import { OnceguardError } from "../errors.js";
import { leaseLost } from "../lease/holder.js";
import { type Attempt, DeliveryContext, Settler } from "./attempt.js";
import type { JobReader } from "./job.js";
import type { DeliveryQueue } from "./queue.js";
import type { Reserve } from "./reserve.js";
import { failureOf } from "./rules.js";
import type { Handler } from "./types.js";

/** Handlers that never wait get the event loop for this many milliseconds at a time. */
const MAX_TURN = 2;

interface RunnerEvents {
  /** Handlers have returned, and the steps that end their leases are on their way. */
  onProgress(): void;
  /** Something that must land before the consumer counts as stopped. */
  track(step: Promise<unknown>): void;
}

/** Calls a consumer's handler and records how it went. Successes of one tick are acknowledged together. */
export class Runner<Content> {
  /** Slots in use. */
  running = 0;
  /** One of them holds a job that may crash the process. */
  hasSuspect = false;
  private readonly settler: Settler;
  private succeeded: Attempt[] = [];
  /** When the first handler since the last flush returned, or 0. */
  private turnSince = 0;

  constructor(
    private readonly queue: DeliveryQueue,
    private readonly call: { read: JobReader<Content>; handler: Handler<Content>; concurrency: number },
    private readonly reserve: Reserve,
    private readonly events: RunnerEvents,
  ) {
    this.settler = new Settler(queue);
  }

  /** Fills the free slots from the reserve. */
  readonly fill = (): void => {
    while (this.running < this.call.concurrency && this.reserve.length > 0) {
      const attempt = this.reserve.next() as Attempt;
      if (attempt.holder.isTrusted) {
        this.running++;
        void this.run(attempt);
      } else {
        // The process was paused, and another may have the job by now. If not, it is recovered.
        attempt.holder.stop();
        this.endTurnSoon(performance.now());
      }
    }
  };

  /** At most once: the handler runs only after Redis has confirmed that nobody else will get the job. */
  async runAcknowledged(attempts: Attempt[]): Promise<void> {
    let unconfirmed: Attempt[] = attempts;
    this.running += attempts.length;
    try {
      unconfirmed = await this.settler.complete(attempts);
    } finally {
      this.running -= unconfirmed.length;
      for (const attempt of attempts) if (!unconfirmed.includes(attempt)) void this.run(attempt);
      this.endTurnSoon(performance.now());
    }
  }

  get isIdle(): boolean {
    return this.running === 0 && this.turnSince === 0;
  }

  private async run(attempt: Attempt): Promise<void> {
    const { job, holder } = attempt;
    const { handler, read } = this.call;
    const startedAt = performance.now();
    let hasFailed = false;
    if (job.about.isSuspect) this.hasSuspect = true;
    try {
      await handler(read(job), new DeliveryContext(attempt));
      if (holder.place >= 0) this.succeeded.push(attempt);
    } catch (cause) {
      hasFailed = true;
      this.fail(attempt, cause);
    }
    const now = performance.now();
    if (!hasFailed && job.attempt === 1 && !holder.isHandedOver) this.reserve.noteSuccess(now - startedAt);
    else this.reserve.distrust();
    if (job.about.isSuspect) this.hasSuspect = false;
    this.running--;
    this.endTurnSoon(now);
    if (!hasFailed && now - this.turnSince < MAX_TURN) this.fill();
  }

  private fail(attempt: Attempt, cause: unknown): void {
    const { kind, name, engine } = this.queue;
    const failure = failureOf(cause);
    if (attempt.holder.place >= 0) this.events.track(this.settler.release(attempt, failure));
    const message = `The handler of ${kind} ${name} failed on attempt ${attempt.job.attempt}: ${failure.error}`;
    engine.warn(new OnceguardError("HANDLER_FAILED", message, { cause }));
  }

  private endTurnSoon(now: number): void {
    if (this.turnSince !== 0) return;
    this.turnSince = now;
    process.nextTick(this.endTurn);
  }

  private readonly endTurn = (): void => {
    const { succeeded } = this;
    this.succeeded = [];
    this.turnSince = 0;
    const byTake = new Map<string, Attempt[]>();
    for (const attempt of succeeded) {
      // A job with a label has an audit event of its own.
      const group = attempt.job.about.label === undefined ? attempt.holder.token : attempt.holder.key;
      if (byTake.get(group)?.push(attempt) === undefined) byTake.set(group, [attempt]);
    }
    for (const attempts of byTake.values()) this.events.track(this.acknowledge(attempts));
    if (this.reserve.length > 0) setImmediate(this.fill);
    this.events.onProgress();
  };

  private async acknowledge(attempts: Attempt[]): Promise<void> {
    for (const { holder } of await this.settler.complete(attempts)) this.queue.engine.warn(leaseLost(holder.key));
  }
}
