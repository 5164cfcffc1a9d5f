import type { Reply } from "../engine/operation.js";
import { splitField } from "../key.js";
import { leaseView } from "../lease/view.js";
import { isoTime } from "../time.js";
import type { TimingFields } from "./timing.js";
import type { FinishedRun, ScheduleState } from "./types.js";

type ScheduleReply = [field: Buffer, timing: Buffer, ...Reply[]];
type RunReply = [outcome: Buffer, tick: Reply, fence: Reply, attempt: Reply, end: Reply, who: Buffer, link: Buffer];

/** Reads what `viewSchedule` in operator.lua made. */
export function scheduleState(reply: Reply | undefined): ScheduleState {
  const [field, timing, ...rest] = reply as ScheduleReply;
  const [paused, nextTick = 0, queued = 0, skipped = 0, seenAt = 0, runTick = 0] = rest.slice(0, 6).map(Number);
  const [lease, lastRun] = rest.slice(6) as [Reply[], Reply[]];
  const run = lease.length > 0 ? { ...leaseView(lease), tick: isoTime(runTick) } : undefined;
  return {
    name: splitField(String(field))[1],
    status: run?.status ?? "idle",
    paused: paused === 1,
    ...(JSON.parse(String(timing)) as TimingFields),
    ...(paused === 0 && nextTick > 0 && { nextTick: isoTime(nextTick) }),
    ...(queued > 0 && { queuedTick: isoTime(queued) }),
    skipped,
    seenAt: isoTime(seenAt),
    ...(run && { run }),
    ...(lastRun.length > 0 && { lastRun: finishedRun(lastRun as RunReply) }),
  };
}

function finishedRun([outcome, tick, fence, attempt, end, who, link]: RunReply): FinishedRun {
  return {
    outcome: String(outcome) as FinishedRun["outcome"],
    tick: isoTime(Number(tick)),
    fence: Number(fence),
    attempt: Number(attempt),
    startedAt: isoTime(Number(fence) / 1000),
    finishedAt: isoTime(Number(end)),
    ...(who.length > 0 && { who: String(who) }),
    ...(link.length > 0 && { link: String(link) }),
  };
}
