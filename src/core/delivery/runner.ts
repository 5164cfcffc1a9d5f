import { performance } from "node:perf_hooks";
import { messageOf, OnceguardError } from "../errors.js";
import { leaseLost } from "../lease/holder.js";
import { type Attempt, callFor, DeliveryContext, endingOf, Settler } from "./attempt.js";
import type { JobReader } from "./job.js";
import type { DeliveryQueue } from "./queue.js";
import type { Reserve } from "./reserve.js";
import { type ConsumeSettings, type Failure, failureOf } from "./rules.js";
import type { Handler } from "./types.js";

/** Handlers that never wait get the event loop for this many milliseconds at a time. */
const MAX_TURN = 2;

interface RunnerEvents {
  /** Handlers have returned, and the operations that end their leases are on their way. */
  onProgress(): void;
  /** Something that must land before the consumer counts as stopped. */
  track(operation: Promise<unknown>): void;
}

/** Calls a consumer's handler and records how it went. Successes of one tick are acknowledged together. */
export class Runner<Content> {
  /** Slots in use. */
  running = 0;
  /** One of them holds a job that may crash the process. */
  hasSuspect = false;
  private readonly settler: Settler;
  private readonly owners: object[];
  private succeeded: Attempt[] = [];
  /** When the first handler since the last flush returned, or 0. */
  private turnSince = 0;
  /** Starts that wait for a callback of their own. */
  private planned = 0;

  constructor(
    private readonly queue: DeliveryQueue,
    private readonly call: { read: JobReader<Content>; handler: Handler<Content>; settings: ConsumeSettings },
    private readonly reserve: Reserve,
    private readonly events: RunnerEvents,
  ) {
    this.settler = new Settler(queue);
    this.owners = [queue.engine, this];
  }

  /**
   * Fills the free slots from the reserve. Only quick handlers start together. Any other may block the event loop, so it
   * starts in a callback of its own, after what has finished before it is on its way to Redis.
   */
  readonly fill = (): void => {
    const { reserve } = this;
    if (reserve.isQuickerThan(MAX_TURN)) {
      const since = performance.now();
      for (let now = since; now - since < MAX_TURN && this.startable > 0; ) {
        this.startNext(now);
        if (this.startable > 0) now = performance.now();
      }
    }
    for (; this.planned < this.startable; this.planned++) setImmediate(this.startPlanned);
  };

  /** At most once: the handler runs only after Redis has confirmed that nobody else will get the job. */
  async runAcknowledged(attempts: Attempt[]): Promise<void> {
    let unconfirmed: Attempt[] = attempts;
    this.running += attempts.length;
    try {
      unconfirmed = await this.settler.complete(attempts);
    } finally {
      this.running -= unconfirmed.length;
      for (const attempt of attempts) if (!unconfirmed.includes(attempt)) void this.run(attempt, performance.now());
      this.endTurnSoon(performance.now());
    }
  }

  get isIdle(): boolean {
    return this.running === 0 && this.turnSince === 0;
  }

  private get startable(): number {
    return Math.min(this.call.settings.concurrency - this.running, this.reserve.length);
  }

  private readonly startPlanned = (): void => {
    this.planned--;
    if (this.startable > 0) this.startNext(performance.now());
  };

  private startNext(now: number): void {
    const attempt = this.reserve.next() as Attempt;
    if (attempt.holder.isTrusted) {
      this.running++;
      void this.run(attempt, now);
    } else {
      // The process was paused, and another may have the job by now. If not, it is recovered.
      attempt.holder.stop();
      this.endTurnSoon(now);
    }
  }

  private async run(attempt: Attempt, startedAt: number): Promise<void> {
    const { job, holder } = attempt;
    const { handler, read, settings } = this.call;
    const call = callFor(this.queue, attempt, this.owners);
    let thrown: { cause: unknown } | undefined;
    if (job.about.isSuspect) this.hasSuspect = true;
    try {
      await call.start(handler, read(job), new DeliveryContext(attempt));
    } catch (cause) {
      thrown = { cause };
    }
    call.end();
    const failure = endingOf(call, settings.onRefusal, thrown && failureOf(thrown.cause));
    if (failure !== undefined) this.fail(attempt, failure, thrown);
    else if (!holder.isFinishing) this.succeeded.push(attempt);

    const now = performance.now();
    if (!failure && job.attempt === 1 && !holder.isHandedOver) this.reserve.noteSuccess(now - startedAt);
    else this.reserve.distrust();
    if (job.about.isSuspect) this.hasSuspect = false;
    this.running--;
    this.endTurnSoon(now);
    if (!failure && now - this.turnSince < MAX_TURN) this.fill();
  }

  private fail(attempt: Attempt, failure: Failure, thrown: { cause: unknown } | undefined): void {
    const { kind, name, engine } = this.queue;
    const isOurs = !attempt.holder.isFinishing;
    if (isOurs) this.events.track(this.settler.release(attempt, failure));
    if (thrown === undefined && (failure.isDeferred || !isOurs)) return;
    const why = thrown ? messageOf(thrown.cause) : failure.error;
    const message = `The handler of ${kind} ${name} failed on attempt ${attempt.job.attempt}: ${why}`;
    engine.warn(new OnceguardError("HANDLER_FAILED", message, thrown));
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
