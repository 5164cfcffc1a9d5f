import type { Params } from "../engine/operation.js";
import { forLatest } from "../latest.js";
import { leaseRule, onCrashRule } from "../lease/rules.js";
import { choice, duration, optional, type Settings, text } from "../options.js";
import type { Session } from "../session.js";
import { isoTime } from "../time.js";
import type { Timing } from "./timing.js";

export const scheduleRules = {
  every: optional(duration(undefined, { min: 100 })),
  cron: optional(text(undefined, { max: 512 })),
  timezone: optional(text(undefined, { max: 64 })),
  lease: leaseRule,
  overlap: choice("skip", "queue"),
  missed: choice("skip", "latest"),
  onCrash: onCrashRule,
};
export type ScheduleSettings = Settings<typeof scheduleRules>;

/** A tick that is no later than this was not missed, whatever delayed it. */
const PROMPT = 1000;
/** How late a tick may start, unless the next one comes first. */
const PATIENCE = 60_000;

/** What a process tells Redis when it attends to a schedule. */
interface Visit {
  /** The tick that it offers to run; 0 for none. */
  tick: number;
  next: number;
  params: Params;
}

/** What schedules with equal options share. They tick together, so each visit is worked out once for all. */
export class Plan {
  readonly start: Params;
  readonly leave: Params;
  readonly complete: Params;
  readonly fail: Params;
  readonly hold: Params;
  private readonly timingText: string;
  private readonly lookIn = forLatest((next: number) => this.visit(0, next));
  private offer: (Visit & { until: number }) | undefined;

  constructor(
    private readonly session: Session,
    readonly settings: ScheduleSettings,
    private readonly timing: Timing,
  ) {
    this.timingText = JSON.stringify(timing.fields);
    this.start = session.startParams({
      action: "schedule.start",
      timing: this.timingText,
      detail: { ...timing.fields },
    });
    this.leave = session.params({ action: "schedule.leave", timing: this.timingText });
    this.complete = session.params({ action: "schedule.complete", outcome: "completed" });
    this.fail = session.params({ action: "schedule.release", outcome: "failed" });
    this.hold = session.params({ action: "schedule.release", outcome: "held" });
  }

  /** The tick that a new process waits for. `owedAfter` is given if a tick is overdue. */
  firstTick(now: number, owedAfter: number | undefined): number {
    if (owedAfter !== undefined) {
      const owed = this.timing.next(owedAfter);
      // A restart is not downtime.
      const isInTime = now < Math.min(owed + PATIENCE, this.timing.next(owed));
      if (isInTime || this.settings.missed === "latest") return owed;
    }
    return this.timing.next(now);
  }

  /** The visit to make at `now`, for a process that has been waiting for the tick `awaited`. */
  visitAt(now: number, awaited: number): Visit {
    if (now < awaited) return this.lookIn(awaited);
    const tick = this.timing.latest(awaited, now);
    const next = this.timing.next(tick);
    const allowed = this.settings.missed === "latest" ? next - tick : tick === awaited ? PATIENCE : 0;
    const until = tick + Math.max(Math.min(allowed, next - tick), PROMPT);
    if (now >= until) return this.lookIn(next);
    if (this.offer?.tick !== tick || this.offer.until !== until)
      this.offer = { ...this.visit(tick, next, until), until };
    return this.offer;
  }

  private visit(tick: number, next: number, until?: number): Visit {
    const { lease, overlap, onCrash } = this.settings;
    const params = this.session.startParams({
      action: "schedule.tick",
      timing: this.timingText,
      next,
      lease,
      ...(overlap === "queue" && { queue: true }),
      ...(onCrash === "hold" && { hold: true }),
      ...(tick > 0 && { tick, expires: until, detail: { tick: isoTime(tick) } }),
    });
    return { tick, next, params };
  }
}
