import { isUnattended } from "../data/concerns.js";
import type { LeaseView, ScheduleState } from "../data/types.js";
import type { Action } from "./confirm.js";
import { STILL_RUNNING } from "./keys.js";

export function resetRun(name: string, { status, fence }: LeaseView): Action {
  return {
    verb: "Reset",
    question: "End this run of the schedule?",
    subject: name,
    effect: "The run is recorded as reset, and the next tick can start.",
    risk:
      status === "running" ? STILL_RUNNING : "The run stopped part-way. Check that what it left is safe to run over.",
    isDestructive: status === "running",
    path: "schedule/reset",
    body: { name, fence, status },
    done: "The run is ended. The next tick can start.",
  };
}

export function scheduleActions(schedule: ScheduleState): Action[] {
  const { name, run, paused, status, seenAt } = schedule;
  const on = (verb: string) => ({ subject: name, path: `schedule/${verb}`, body: { name } });
  const isBlocked = status === "running" || status === "held";
  const runNow: Action = {
    ...on("run-now"),
    verb: "Run now",
    question: "Run this schedule now?",
    effect: isBlocked
      ? "One extra run starts when the present run has ended or been reset. The two never overlap."
      : "One extra run starts now, in a process that runs this schedule. Its usual ticks stay as they are.",
    risk: isUnattended(schedule) ? "No process is running this schedule, so the run will wait for one." : undefined,
    done: ({ status }) => (status === "queued" ? "The run is queued behind the present one." : "The run is requested."),
  };
  const pause: Action = {
    ...on("pause"),
    verb: "Pause",
    question: "Pause this schedule?",
    effect: "Every process drops its ticks until someone resumes it. A run that is going is left to finish.",
    done: "The schedule is paused.",
  };
  const resume: Action = {
    ...on("resume"),
    verb: "Resume",
    question: "Resume this schedule?",
    effect: "It runs again from its next tick. Ticks that passed while it was paused are not made up.",
    done: "The schedule is resumed.",
  };
  const remove: Action = {
    ...on("remove"),
    body: { name, seenAt },
    verb: "Remove",
    question: "Forget this schedule?",
    effect: "Its last run and its count of skips are deleted. A process that starts it creates it again.",
    isDestructive: true,
    done: "The schedule is removed.",
  };
  return [
    ...(status === "held" && run ? [resetRun(name, run)] : []),
    ...(isUnattended(schedule) && !isBlocked ? [remove] : []),
    runNow,
    paused ? resume : pause,
  ];
}
