// A consumer's life. Its intake leases jobs, they wait in its reserve, and its runner calls the handler. What was leased
// and never started goes back to the queue.
import type { Params } from "../engine/operation.js";
import { hasCode, isTransient } from "../errors.js";
import { awaitStop } from "../handler-call.js";
import { newToken } from "../lease/token.js";
import { callable } from "../options.js";
import { hold } from "./attempt.js";
import { Intake, type Watcher } from "./intake.js";
import type { JobReader } from "./job.js";
import type { DeliveryQueue } from "./queue.js";
import { Reserve } from "./reserve.js";
import { type ConsumeSettings, policyOf } from "./rules.js";
import { Runner } from "./runner.js";
import { giveBack, type Take, type Unstarted } from "./take.js";
import { keepTidy } from "./tidy.js";
import type { Consumer, Handler } from "./types.js";

/** A reserve that has waited this many milliseconds is stuck behind a slow job, and goes back for other consumers. */
const MAX_RESERVE_AGE = 100;

interface Plan<Content> {
  read: JobReader<Content>;
  settings: ConsumeSettings;
  /** The feature's own params of a take. */
  fields?: Record<string, unknown>;
  /** Ends the jobs that no handler should get, and gives the rest. */
  sift?(queue: DeliveryQueue, take: Take): Take;
  watcher?: Watcher | undefined;
  atMostOnce?: boolean;
  /** The most jobs to lease beyond the free slots. Default 0. */
  prefetch?: number;
}

/** Resolves after the first take, so that a queue which cannot be consumed fails the call. */
export async function consume<Content>(
  queue: DeliveryQueue,
  handler: Handler<Content>,
  plan: Plan<Content>,
): Promise<Consumer> {
  callable(handler, "The handler");
  await queue.open();
  keepTidy(queue.session);
  return new Worker(queue, handler, plan).start();
}

class Worker<Content> {
  private readonly done: Promise<void>;
  private readonly params: Params;
  private readonly reserve: Reserve;
  private readonly runner: Runner<Content>;
  private readonly intake: Intake;
  private reserveTimer: NodeJS.Timeout | undefined;
  /** Operations that must land before the consumer counts as stopped. */
  private unsettled = 0;
  private hasStarted = false;
  private isStopping = false;
  private fault: unknown;
  /** Oldest first. */
  private readonly unstarted: Unstarted[] = [];
  private onDrained: () => void = () => {};

  constructor(
    private readonly queue: DeliveryQueue,
    handler: Handler<Content>,
    private readonly plan: Plan<Content>,
  ) {
    const { read, settings, watcher } = plan;
    const { track, fail, receive } = this;
    const forget = queue.engine.stopOnClose(() => this.stop());
    const params = queue.startParams("take", { ...policyOf(settings), ...plan.fields, countsValues: true });
    const reserve = new Reserve(settings.concurrency, plan.prefetch ?? 0);
    const runner = new Runner(queue, { read, handler, settings }, reserve, {
      track,
      onProgress: () => (this.isStopping ? this.checkDrained() : this.intake.look()),
    });
    const abandon = (token: string): void => void this.unstarted.push({ token });
    this.intake = new Intake(queue, { params, settings, watcher, runner, reserve }, { track, fail, receive, abandon });
    [this.params, this.reserve, this.runner] = [params, reserve, runner];
    this.done = new Promise<void>((resolve) => {
      this.onDrained = resolve;
    })
      .then(() => this.windUp())
      .finally(forget);
    this.done.catch(() => {});
  }

  async start(): Promise<Consumer> {
    const { runner, done } = this;
    await this.intake.start();
    if (this.fault !== undefined) await done;
    return { done, stop: () => awaitStop(runner, this.stop()) };
  }

  private stop(): Promise<void> {
    this.isStopping = true;
    this.unstarted.push(...this.reserve.clear());
    clearTimeout(this.reserveTimer);
    this.intake.stop();
    this.checkDrained();
    return this.done.catch(() => {});
  }

  private readonly receive = (take: Take): void => {
    const { queue, plan, reserve, runner } = this;
    if (this.isStopping) {
      this.unstarted.push({ token: take.token });
      return;
    }
    const attempts = hold(queue, plan.sift?.(queue, take) ?? take, plan.settings.lease);
    // A retry is due, and goes only to a free slot.
    if (attempts.length === 0 && take.nextIn === 0) reserve.distrust();
    if (!plan.atMostOnce) reserve.add(attempts);
    else if (attempts.length > 0) this.track(runner.runAcknowledged(attempts));
    runner.fill();
    this.hasStarted = true;
    if (reserve.length > 0) this.reserveTimer ??= setTimeout(this.checkReserve, MAX_RESERVE_AGE);
  };

  private readonly checkReserve = (): void => {
    const { reserve } = this;
    // A take in flight would overtake what is given back.
    if (reserve.age >= MAX_RESERVE_AGE && this.intake.takes === 0) this.track(this.giveBack(reserve.clear()));
    this.reserveTimer = reserve.length > 0 ? setTimeout(this.checkReserve, MAX_RESERVE_AGE) : undefined;
  };

  private giveBack(takes: Unstarted[]): Promise<unknown> {
    return Promise.all(takes.toReversed().map((take) => giveBack(this.queue, this.params, take)));
  }

  private readonly track = (operation: Promise<unknown>): void => {
    this.unsettled++;
    operation.then(this.landed, (error: unknown) => {
      const passes = isTransient(error) || hasCode(error, "LEASE_LOST");
      if (passes) this.queue.engine.warn(error);
      else this.fail(error);
      this.landed();
    });
  };

  private readonly landed = (): void => {
    this.unsettled--;
    if (this.isStopping) this.checkDrained();
  };

  private checkDrained(): void {
    if (this.runner.isIdle && this.unsettled === 0) this.onDrained();
  }

  private readonly fail = (error: unknown): void => {
    if (this.isStopping) return;
    this.fault = error;
    if (this.hasStarted) this.queue.engine.warn(error);
    void this.stop();
  };

  private async windUp(): Promise<void> {
    const { queue, plan, unstarted } = this;
    await plan.watcher?.close();
    // A watcher may have set a value aside, which any give-back returns.
    if (plan.watcher !== undefined && unstarted.length === 0) unstarted.push({ token: newToken() });
    // What cannot be given back is recovered when its lease runs out.
    await this.giveBack(unstarted).catch(this.fault === undefined ? queue.engine.warn : () => {});
    if (this.fault !== undefined) throw this.fault;
  }
}
