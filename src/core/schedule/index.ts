import { awaitStop } from "../handler-call.js";
import { callable, optionsReader } from "../options.js";
import type { Session } from "../session.js";
import { Job } from "./job.js";
import { scheduleOperator } from "./operator.js";
import { Plan, type ScheduleSettings, scheduleRules } from "./plan.js";
import { scheduleField } from "./programs.js";
import { Scheduler } from "./scheduler.js";
import { phaseOf, timingOf } from "./timing.js";
import type { Schedule, ScheduleJob, ScheduleOptions, ScheduleWork } from "./types.js";

const MAX_SHARED_PLANS = 4096;

const readOptions = optionsReader("schedule", scheduleRules);

/** Rejects as `guard.schedule` would for these options, without a connection. */
export async function checkScheduleOptions(options: ScheduleOptions): Promise<void> {
  await timingOf(readOptions(options), 0);
}

export function createSchedule(session: Session): Schedule {
  const plans = new Map<string, Promise<Plan>>();

  function planFor(key: string, settings: ScheduleSettings): Promise<Plan> {
    const phase = settings.every === undefined ? 0 : phaseOf(key);
    const id = phase + JSON.stringify(settings);
    let plan = plans.get(id);
    if (plan === undefined) {
      if (plans.size === MAX_SHARED_PLANS) plans.clear();
      plan = timingOf(settings, phase).then((timing) => new Plan(session, settings, timing));
      plans.set(id, plan);
    }
    return plan;
  }

  async function schedule(name: string, options: ScheduleOptions, work: ScheduleWork): Promise<ScheduleJob> {
    const key = scheduleField(name);
    callable(work, "The work");
    const job = new Job(Scheduler.of(session.engine), key, await planFor(key, readOptions(options)), work);
    await job.start();
    return { name, stop: () => awaitStop(job, job.stop()) };
  }

  return Object.assign(schedule, scheduleOperator(session));
}
