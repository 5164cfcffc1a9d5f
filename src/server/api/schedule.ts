import { z } from "zod";
import type { Endpoints } from "./endpoints.js";
import * as field from "./fields.js";
import { givingUp, renewal } from "./owner.js";
import { JSON_LINES, jsonLines } from "./stream.js";

const { name, token, fence, time, status } = field;
const text = z.string().optional();

const state = status("idle", "running", "crashed", "held").extend({
  name,
  paused: z.boolean(),
  every: text,
  cron: text,
  timezone: text,
  nextTick: time.optional(),
  queuedTick: time.optional(),
  skipped: z.int(),
  seenAt: time,
  run: field.leaseView.extend({ tick: time }).optional(),
  lastRun: z
    .object({
      outcome: z.enum(["completed", "failed", "crashed", "reset"]),
      tick: time,
      fence,
      attempt: z.int(),
      startedAt: time,
      finishedAt: time,
      who: text,
      link: text,
    })
    .optional(),
});

export const scheduleState = z.union([state, status("absent").extend({ name: name.optional() })]);

export function scheduleEndpoints(api: Endpoints): void {
  api.stream("/v1/schedules", {
    summary: "List the namespace's schedules, whichever process runs them",
    input: { limit: field.queryLimit },
    output: state,
    format: JSON_LINES,
    run: (guard, { limit }) => jsonLines(guard.schedule.list(), limit),
  });

  api.call("/v1/schedule/inspect", {
    summary: "See a schedule's state",
    input: { name },
    output: scheduleState,
    run: (guard, { name }) => guard.schedule.inspect(name),
  });

  api.call("/v1/schedule/pause", {
    summary: "Drop a schedule's ticks until it is resumed",
    input: { name },
    output: status("paused", "absent"),
    run: (guard, { name }) => guard.schedule.pause(name),
  });

  api.call("/v1/schedule/resume", {
    summary: "Let a paused schedule run again",
    input: { name },
    output: status("resumed", "absent"),
    run: (guard, { name }) => guard.schedule.resume(name),
  });

  api.call("/v1/schedule/run-now", {
    summary: "Ask for one extra run",
    input: { name },
    output: status("requested", "queued", "absent"),
    run: (guard, { name }) => guard.schedule.runNow(name),
  });

  api.call("/v1/schedule/reset", {
    summary: "End the run that has this fence and status",
    input: { name, fence, status: field.seenStatus },
    output: field.resetOutcome,
    run: (guard, { name, ...seen }) => guard.schedule.reset(name, seen),
  });

  api.call("/v1/schedule/remove", {
    summary: "Forget a schedule that no process runs any more",
    input: { name, seenAt: text.describe("As you saw it. If a process has attended to the schedule since, it stays.") },
    output: status("removed", "running", "held", "changed", "absent"),
    run: (guard, { name, seenAt }) => guard.schedule.remove(name, { seenAt }),
  });

  api.call(
    "/v1/schedule/renew",
    renewal({ name }, (guard, { name, token, ...options }) => guard.schedule.renew(name, token, options)),
  );

  api.call("/v1/schedule/complete", {
    summary: "End a run that was handed over",
    input: { name, token },
    output: status("completed"),
    run: (guard, { name, token }) => guard.schedule.complete(name, token),
  });

  api.call(
    "/v1/schedule/release",
    givingUp({ name }, (guard, { name, token, hold }) => guard.schedule.release(name, token, { hold })),
  );
}
