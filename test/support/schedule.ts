import type { Guard, ScheduleState, TickContext } from "../../src/index.js";
import { collect } from "./guard.js";
import { soon } from "./queue.js";

/** A timing that does not tick during a test. */
export const RARELY = { every: "3650d" };

export { soon };

export async function stateOf(guard: Guard, name = "job") {
  return (await guard.schedule.inspect(name)) as ScheduleState;
}

/** The audit log, oldest first, as lines such as "tick claimed". */
export async function eventsOf(guard: Guard) {
  const events = await collect(guard.audit.read());
  return events.map(({ action, outcome }) => `${action.replace("schedule.", "")} ${outcome}`);
}

/** Work that notes its ticks, in milliseconds. */
export function tickRecorder() {
  const ticks: number[] = [];
  return { ticks, work: ({ tick }: TickContext) => void ticks.push(tick.getTime()) };
}

/** Whether each number is above the one before: no tick came twice or out of order. */
export function isRising(numbers: number[]) {
  return numbers.every((value, index) => index === 0 || value > (numbers[index - 1] as number));
}

/** Waits for the clock, where the passing of time is what a test is about. */
export function until(time: number) {
  return soon(() => Date.now()).toBeGreaterThan(time);
}
