// One process's part in one schedule. It visits Redis at each tick, when woken, and now and then in between, with one
// visit in flight at a time. A token is used until it is granted a run, so a grant whose reply was lost is found again.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Result } from "../engine/operation.js";
import type { Watch } from "../engine/wakeups.js";
import { OnceguardError, shown } from "../errors.js";
import { HandlerCall } from "../handler-call.js";
import { splitField } from "../key.js";
import { acquire, isGranted } from "../lease/claim.js";
import type { Holder } from "../lease/holder.js";
import { newToken } from "../lease/token.js";
import type { Alarm, Sleeper } from "./clock.js";
import type { Plan } from "./plan.js";
import { TICK } from "./programs.js";
import { runTick } from "./run.js";
import type { Scheduler } from "./scheduler.js";
import { nextMultiple, phaseOf } from "./timing.js";
import type { ScheduleWork } from "./types.js";

/** Visits between ticks correct the clock, show that the timing is served, and make up for a missed wake-up. */
const VISIT_INTERVAL = 10_000;
const RETRY_INTERVAL = 250;

export class Job implements Sleeper {
  private token = newToken();
  /** The first tick that this process has not offered yet. */
  private awaited = 0;
  private alarm: Alarm | undefined;
  private watch: Watch | undefined;
  private isVisiting = true;
  private wasWoken = false;
  private mayHoldUnheardGrant = false;
  private holder: Holder | undefined;
  /** Visits and runs under way. There can be two runs: one that was reset may never return. */
  private tasks = 0;
  private onIdle: (() => void) | undefined;
  private stopping: Promise<void> | undefined;
  private forgetStop: (() => void) | undefined;

  constructor(
    private readonly scheduler: Scheduler,
    private readonly key: string,
    private readonly plan: Plan,
    private readonly work: ScheduleWork,
  ) {}

  async start(): Promise<void> {
    const { engine, clock } = this.scheduler;
    // Or the first tick of a short lease would have to wait for that.
    if (!engine.renewer.isReadyFor(this.plan.settings.lease)) await engine.renewer.connect();
    const joined = await engine.run(TICK, { key: this.key, params: this.plan.start });
    clock.observe(joined);
    this.awaited = this.plan.firstTick(joined.now, timeIn(joined));
    this.forgetStop = engine.stopOnClose(() => this.stop());
    this.watch = engine.wakeups.watch(this.key, () => this.wake());
    await this.visit();
  }

  wake(): void {
    if (this.isVisiting) this.wasWoken = true;
    else if (this.stopping === undefined) void this.visit();
  }

  stop(): Promise<void> {
    this.stopping ??= this.leave();
    return this.stopping;
  }

  private async visit(): Promise<void> {
    const { engine, clock } = this.scheduler;
    const { lease } = this.plan.settings;
    const { tick, next, params } = this.plan.visitAt(clock.now(), this.awaited);
    const operation = {
      key: this.key,
      token: this.token,
      params,
      payload: this.holder?.isHandedOver ? undefined : this.holder?.token,
    };
    let returnAt: number;
    this.isVisiting = true;
    this.wasWoken = false;
    this.tasks++;
    engine.wakeups.listen();
    try {
      returnAt = await acquire({
        engine,
        length: lease,
        isHeldHere: true,
        ask: (receiver) => engine.send(TICK, operation, receiver),
        accept: (answer) => this.accept(answer, tick, next),
      });
    } catch (error) {
      this.mayHoldUnheardGrant = true;
      if (!engine.isClosing) this.scheduler.reportFault(this.key, error);
      returnAt = nextMultiple(clock.now(), RETRY_INTERVAL);
    }
    this.isVisiting = false;
    if (this.stopping === undefined) this.sleepUntil(this.wasWoken ? 0 : returnAt);
    this.endTask();
  }

  /** Starts the run, if the visit was granted one. Returns when to visit again. */
  private accept(answer: Result, offered: number, next: number): number {
    const { engine, clock } = this.scheduler;
    const time = timeIn(answer);
    const holder = isGranted(answer) && engine.renewer.hold(this.key, this.token, this.plan.settings.lease, answer);
    clock.observe(answer);
    this.scheduler.clearFault(this.key);
    this.mayHoldUnheardGrant = false;
    // A grant that was found again says nothing about the tick offered this time.
    const wasHeard = answer.outcome !== "untimely" && !(holder && offered > 0 && (time ?? offered) !== offered);
    if (wasHeard) this.awaited = next;
    if (answer.extraEvents.some(([, key, outcome]) => key === this.key && outcome === "missed")) this.reportMissed();
    if (!holder) return Math.min(this.nextVisit(answer.now), time ?? Number.POSITIVE_INFINITY);
    void this.run(holder, time ?? offered);
    return this.nextVisit(answer.now);
  }

  private reportMissed(): void {
    const message = `Schedule ${shown(splitField(this.key)[1])} missed one or more ticks, since no process could start them in time.`;
    this.scheduler.engine.warn(new OnceguardError("GAP", message));
  }

  private async run(holder: Holder, tick: number): Promise<void> {
    const { engine } = this.scheduler;
    this.holder = holder;
    this.token = newToken();
    this.tasks++;
    // The caller gets its job before any work starts, and work that blocks delays nothing that came with its tick.
    await nextTurn();
    const call = new HandlerCall([engine, this]);
    const isTickQueued = await runTick(engine, this.plan, holder, tick, this.work, call);
    if (this.holder === holder) this.holder = undefined;
    if (isTickQueued) this.wake();
    this.endTask();
  }

  private nextVisit(now: number): number {
    if (this.awaited - now <= VISIT_INTERVAL) return this.awaited;
    return nextMultiple(now, VISIT_INTERVAL, phaseOf(this.key));
  }

  private sleepUntil(time: number): void {
    const { clock } = this.scheduler;
    if (this.alarm !== undefined) clock.cancel(this.alarm, this);
    this.alarm = clock.wakeAt(time, this);
  }

  private endTask(): void {
    if (--this.tasks === 0) this.onIdle?.();
  }

  private async leave(): Promise<void> {
    const { engine, clock } = this.scheduler;
    if (this.alarm !== undefined) clock.cancel(this.alarm, this);
    this.watch?.stop();
    if (this.tasks > 0) {
      await new Promise<void>((resolve) => {
        this.onIdle = resolve;
      });
    }
    this.forgetStop?.();
    this.scheduler.clearFault(this.key);
    const operation = { key: this.key, token: this.token, params: this.plan.leave };
    if (this.mayHoldUnheardGrant) engine.runUntilAnswered(TICK, operation).catch(engine.warn);
    // Otherwise it only lets another timing take over sooner, so a failure costs nothing.
    else await engine.run(TICK, operation).catch(() => {});
  }
}

function timeIn({ detail }: Result): number | undefined {
  return detail === undefined ? undefined : Number(detail);
}
