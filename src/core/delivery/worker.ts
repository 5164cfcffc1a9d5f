// The loop of every consumer. It leases what its free slots and its reserve have room for. Up to two takes are in flight,
// each for at most half of that, so that Node and Redis work side by side.
import { setTimeout as sleep } from "node:timers/promises";
import type { Terms } from "../engine/step.js";
import type { Watch } from "../engine/wakeups.js";
import { isTransient, OnceguardError } from "../errors.js";
import { untilStopped } from "../lease/slow-stop.js";
import { newToken } from "../lease/token.js";
import { callable } from "../options.js";
import { hold } from "./attempt.js";
import type { DeliveryQueue, Shape } from "./queue.js";
import { Reserve } from "./reserve.js";
import { type ConsumeSettings, policyOf } from "./rules.js";
import { Runner } from "./runner.js";
import { giveBack, type Room, sendTake, type Take, takeJobs, type Unstarted } from "./take.js";
import { keepTidy } from "./tidy.js";
import type { Consumer, Handler } from "./types.js";

const MAX_TAKES = 2;
const MIN_TAKE = 16;
const MAX_TAKE = 512;
const RETRY_DELAY = 200;
/** A reserve that has waited this many milliseconds is stuck behind a slow job, and goes back for other consumers. */
const MAX_RESERVE_AGE = 100;

/** Notices work that arrives without a script of ours, and so without a wake-up. */
export interface Lookout {
  /** Resolves when there may be work. */
  wait(): Promise<void>;
  close(): Promise<void>;
}

export interface Plan<Content, Value> {
  shape: Shape<Content, Value>;
  settings: ConsumeSettings;
  /** The feature's own terms of a take. */
  fields?: Record<string, unknown>;
  lookout?: Lookout | undefined;
  atMostOnce?: boolean;
  /** The most jobs to lease beyond the free slots. Default 0. */
  prefetch?: number;
}

/** Resolves after the first take, so that a queue which cannot be consumed fails the call. */
export async function consume<Content, Value>(
  queue: DeliveryQueue,
  handler: Handler<Content>,
  plan: Plan<Content, Value>,
): Promise<Consumer> {
  callable(handler, "The handler");
  await queue.open();
  keepTidy(queue.session);
  const worker = new Worker(queue, handler, plan);
  await worker.start();
  const stop = (): Promise<void> =>
    untilStopped(queue.engine, `${queue.kind} ${queue.name}`, worker.stop(), worker.runner.run);
  return { stop, done: worker.done };
}

class Worker<Content, Value> {
  readonly done: Promise<void>;
  private readonly terms: Terms;
  readonly runner: Runner<Content, Value>;
  private readonly watch: Watch;
  private readonly reserve: Reserve<Value>;
  private reserveTimer: NodeJS.Timeout | undefined;
  /** Jobs that the takes in flight may bring. */
  private asked = 0;
  private takes = 0;
  private unsettled = 0;
  /** A take in flight may bring a suspect. */
  private isAskingForSuspect = false;
  /** There may be a job that no take has asked for yet. */
  private isHungry = false;
  /** The latest take left some behind. */
  private hasBacklog = false;
  private isLookingOut = false;
  private isCutOff = false;
  private hasStarted = false;
  private timer: NodeJS.Timeout | undefined;
  private isStopping = false;
  private fault: unknown;
  /** Oldest first. */
  private readonly unstarted: Unstarted[] = [];
  private onDrained: () => void = () => {};

  constructor(
    private readonly queue: DeliveryQueue,
    handler: Handler<Content>,
    private readonly plan: Plan<Content, Value>,
  ) {
    const { concurrency } = plan.settings;
    const forget = queue.engine.stopOnClose(() => this.stop());
    this.terms = queue.startTerms("take", { ...policyOf(plan.settings), ...plan.fields, tally: "count" });
    this.watch = queue.engine.wakeups.watch(queue.id);
    this.reserve = new Reserve(concurrency, plan.prefetch ?? 0);
    this.runner = new Runner(queue, { shape: plan.shape, handler, concurrency }, this.reserve, {
      onProgress: this.look,
      track: (step) => this.track(step),
    });
    this.done = new Promise<void>((resolve) => {
      this.onDrained = resolve;
    })
      .then(() => this.windUp())
      .finally(forget);
    this.done.catch(() => {});
  }

  async start(): Promise<void> {
    await this.take();
    if (this.fault !== undefined) await this.done;
    void this.poll();
  }

  stop(): Promise<void> {
    this.isStopping = true;
    this.unstarted.push(...this.reserve.clear());
    clearTimeout(this.timer);
    clearTimeout(this.reserveTimer);
    this.watch.wake();
    this.watch.stop();
    void this.plan.lookout?.close();
    this.pump();
    return this.done.catch(() => {});
  }

  private async poll(): Promise<void> {
    while (!this.isStopping) {
      await this.watch.sleep(this.plan.settings.pollInterval);
      this.look();
    }
  }

  private readonly look = (): void => {
    this.isHungry = true;
    this.pump();
  };

  /** Slots that no job is meant for. Below 0 while there is a reserve. */
  private get free(): number {
    return this.plan.settings.concurrency - this.runner.running - this.reserve.length - this.asked;
  }

  /** Counting the reserve's takes bounds its bytes. */
  private get canTake(): boolean {
    const hasRoom = this.free > 0 || this.free + this.reserve.allowance > this.reserve.allowance / 4;
    return this.isHungry && hasRoom && this.takes + this.reserve.takes < MAX_TAKES;
  }

  private readonly pump = (): void => {
    if (this.isStopping) {
      if (this.runner.isIdle && this.takes + this.unsettled === 0) this.onDrained();
    } else if (this.canTake) {
      this.isHungry = this.hasBacklog;
      void this.take();
      // In a later turn, or both takes would travel in one script call.
      if (this.canTake) setImmediate(this.pump);
    }
  };

  private async take(): Promise<void> {
    const { free, reserve, plan } = this;
    const share = Math.ceil((plan.settings.concurrency + reserve.allowance) / MAX_TAKES);
    const size = Math.min(free + reserve.allowance, Math.max(share, MIN_TAKE), MAX_TAKE);
    const token = newToken();
    const slots = Math.min(Math.max(free, 0), size);
    const mayHaveSuspect = this.isAskingForSuspect || this.runner.hasSuspect || reserve.length > 0;
    const suspects = slots > 0 && !mayHaveSuspect ? 1 : 0;
    if (suspects > 0) this.isAskingForSuspect = true;
    this.asked += size;
    this.takes++;
    const take = await this.insistOnTake(token, { slots, ahead: size - slots, suspects });
    if (suspects > 0) this.isAskingForSuspect = false;
    this.takes--;
    this.asked -= size;
    if (take === undefined || this.isStopping) this.unstarted.push({ token });
    else this.receive(take);
    // After the handlers that end at once, whose slots the next take can then use.
    if (this.isStopping || this.canTake) setImmediate(this.pump);
  }

  private receive(take: Take<Value>): void {
    const { reserve, runner } = this;
    const attempts = hold(this.queue, take, this.plan.settings.lease);
    const isFirst = !this.hasStarted;
    this.hasStarted = true;
    // A retry is due, and goes only to a free slot.
    if (attempts.length === 0 && take.nextIn === 0) reserve.distrust();
    if (!this.plan.atMostOnce) reserve.add(attempts);
    else if (attempts.length > 0) this.track(runner.runAcknowledged(attempts));
    this.expectNext(take.nextIn);
    // The caller gets its consumer before any handler runs, so that the handler can refer to it.
    if (isFirst) setImmediate(runner.fill);
    else runner.fill();
    if (reserve.length > 0) this.reserveTimer ??= setTimeout(this.checkReserve, MAX_RESERVE_AGE);
  }

  private readonly checkReserve = (): void => {
    const { reserve } = this;
    // A take in flight would overtake what is given back.
    if (reserve.age >= MAX_RESERVE_AGE && this.takes === 0) this.track(this.giveBack(reserve.clear()));
    this.reserveTimer = reserve.length > 0 ? setTimeout(this.checkReserve, MAX_RESERVE_AGE) : undefined;
  };

  private giveBack(takes: Unstarted[]): Promise<unknown> {
    return Promise.all(takes.toReversed().map((take) => giveBack(this.queue, this.terms, take)));
  }

  /** Keeps its token through an outage, so that jobs whose reply was lost arrive after all. */
  private async insistOnTake(token: string, room: Room): Promise<Take<Value> | undefined> {
    const { queue, plan } = this;
    const send = () => sendTake(queue, this.terms, token, room);
    while (!this.isStopping) {
      try {
        const take = await takeJobs(send, token, plan.settings.lease, plan.shape.readValue);
        this.isCutOff = false;
        return take;
      } catch (error) {
        if (!isTransient(error) || !this.hasStarted) this.fail(error);
        else if (!this.isCutOff) queue.engine.warn(error);
        this.isCutOff = true;
        if (!this.isStopping) await sleep(RETRY_DELAY);
      }
    }
    return undefined;
  }

  private expectNext(ms: number): void {
    const { lookout, settings } = this.plan;
    this.hasBacklog = ms === 0;
    this.isHungry ||= this.hasBacklog;
    if (this.hasBacklog) return;
    clearTimeout(this.timer);
    if (ms <= settings.pollInterval) this.timer = setTimeout(this.look, ms);
    if (lookout === undefined || this.isLookingOut || this.free <= 0) return;
    this.isLookingOut = true;
    lookout
      .wait()
      .catch((error: unknown) => this.fail(error))
      .then(() => {
        this.isLookingOut = false;
        this.look();
      });
  }

  private track(step: Promise<unknown>): void {
    const landed = (): void => {
      this.unsettled--;
      if (this.isStopping) this.pump();
    };
    this.unsettled++;
    step.then(landed, (error: unknown) => {
      const passes = isTransient(error) || (error instanceof OnceguardError && error.code === "LEASE_LOST");
      if (passes) this.queue.engine.warn(error);
      else this.fail(error);
      landed();
    });
  }

  private fail(error: unknown): void {
    if (this.isStopping) return;
    this.fault = error;
    if (this.hasStarted) this.queue.engine.warn(error);
    void this.stop();
  }

  private async windUp(): Promise<void> {
    const { queue, plan, unstarted } = this;
    await plan.lookout?.close();
    // A lookout may have set a value aside, which any give-back returns.
    if (plan.lookout !== undefined && unstarted.length === 0) unstarted.push({ token: newToken() });
    // What cannot be given back is recovered when its lease runs out.
    await this.giveBack(unstarted).catch(this.fault === undefined ? queue.engine.warn : () => {});
    if (this.fault !== undefined) throw this.fault;
  }
}
