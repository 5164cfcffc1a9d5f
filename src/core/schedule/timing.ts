import { formatDuration } from "../duration.js";
import { partitionIndex } from "../engine/partition.js";
import { invalid } from "../errors.js";
import { forLatest } from "../latest.js";
import { cronTicks, type NextTick } from "./cron.js";
import type { ScheduleState } from "./types.js";
import { firstWhere } from "./zone.js";

export type TimingFields = Pick<ScheduleState, "every" | "cron" | "timezone">;

interface TimingSettings {
  every?: number;
  cron?: string;
  timezone?: string;
}

/** When a schedule ticks. It depends on nothing but its name and fields, so every process works out the same ticks. */
export class Timing {
  readonly next: NextTick;

  constructor(
    readonly fields: TimingFields,
    next: NextTick,
  ) {
    // Schedules that share a timing ask the same question at the same moment.
    this.next = forLatest(next);
  }

  /** The last tick up to `now`, given one that has come. */
  latest(tick: number, now: number): number {
    return this.next(tick) > now ? tick : firstWhere(tick, Math.floor(now), (time) => this.next(time) > now);
  }
}

/**
 * A fixed offset under 5 seconds for each schedule. It keeps intervals from all ticking in the same millisecond, while
 * leaving enough of them together to fill a batch. Processes must agree on it, so it is part of the stored format.
 */
export function phaseOf(field: string): number {
  return partitionIndex(field, 200) * 25;
}

export async function timingOf({ every, cron, timezone }: TimingSettings, phase: number): Promise<Timing> {
  if (cron !== undefined && every === undefined) {
    const fields = { cron: cron.trim().replace(/\s+/g, " "), timezone: timezone?.trim() ?? "UTC" };
    return new Timing(fields, await cronTicks(fields.cron, fields.timezone));
  }
  if (every === undefined || cron !== undefined) {
    throw invalid('A schedule needs either every, such as "5s", or cron, such as "30 2 * * *", and not both.');
  }
  if (timezone !== undefined) throw invalid("timezone goes with cron. An interval is the same in every zone.");
  return new Timing({ every: formatDuration(every) }, (after) => nextMultiple(after, every, phase));
}

export function nextMultiple(after: number, step: number, phase = 0): number {
  return (Math.floor((after - phase) / step) + 1) * step + phase;
}
