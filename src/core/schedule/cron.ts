// croner matches wall-clock readings, and knows nothing of zones here. What a clock change does is decided below, by
// the rule of Vixie cron: an expression with a wildcard for its minute or hour follows real time, and any other names
// times of day, each of which comes once.

import type { Cron } from "croner";
import { invalid, messageOf, shown } from "../errors.js";
import { forLatest } from "../latest.js";
import { dialectAdvice } from "./dialects.js";
import { Zone } from "./zone.js";

/** The first tick after a time. */
export type NextTick = (after: number) => number;

const OPTIONS = { utcOffset: 0, mode: "5-or-6-parts", sloppyRanges: true } as const;

let latestParser: ((expression: string) => Cron) | undefined;

export async function cronTicks(expression: string, timezone: string): Promise<NextTick> {
  const zone = Zone.named(timezone);
  const nextReading = await readingsOf(expression);
  const minuteAndHour = expression.split(" ").slice(-5, -3);
  const followsRealTime = /^@hourly$/i.test(expression) || minuteAndHour.some((field) => field.startsWith("*"));
  return (after) => (followsRealTime ? nextInRealTime : nextTimeOfDay)(nextReading, zone, after);
}

async function readingsOf(expression: string): Promise<NextTick> {
  // Loaded on demand, so that commands without a cron expression start sooner.
  const { Cron } = await import("croner");
  // A parsed expression takes 80 kB, too much to keep for each of thousands of schedules.
  latestParser ??= forLatest((text: string) => new Cron(text, { ...OPTIONS, domAndDow: needsBothDays(text) }));
  const parse = latestParser;
  try {
    const advice = dialectAdvice(expression);
    if (advice !== undefined) throw new Error(advice);
    if (expression.includes(":")) throw new Error("it needs five or six fields, not a date or time.");
    if (parse(expression).nextRun() === null) throw new Error("no date matches it.");
    return (after) => (parse(expression).nextRun(new Date(after)) as Date).getTime();
  } catch (error) {
    throw invalid(`cron ${shown(expression)} cannot be used: ${messageOf(error).replace(/^Cron\w*: /, "")}`);
  }
}

/** In crontab a day field that starts with a star, even one with a step, narrows the other instead of adding to it. */
function needsBothDays(expression: string): boolean {
  const fields = expression.split(" ");
  return [fields.at(-3), fields.at(-1)].some((field) => field?.startsWith("*"));
}

/** Readings that the clocks skip have no tick, and readings that they repeat have two. */
function nextInRealTime(nextReading: NextTick, zone: Zone, after: number): number {
  for (let from = after + 1; ; ) {
    const offset = zone.offsetAt(from);
    const tick = nextReading(from - 1 + offset) - offset;
    const change = zone.firstChange(from, tick);
    if (change === undefined) return tick;
    from = change;
  }
}

/** A reading that the clocks skip ticks just after the gap, and one that they repeat ticks the first time. */
function nextTimeOfDay(nextReading: NextTick, zone: Zone, after: number): number {
  for (let reading = after + zone.offsetAt(after); ; ) {
    reading = nextReading(reading);
    const tick = zone.firstReaching(reading);
    if (tick > after) return tick;
  }
}
