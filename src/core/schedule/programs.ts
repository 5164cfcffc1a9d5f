import { Program } from "../engine/program.js";
import { nameText } from "../key.js";
import operator from "./operator.lua";
import tick from "./tick.lua";

/** Runs start and end in one batcher, so a process's next tick never overtakes the end of its last run. */
export const TICK: Program = new Program(tick);
export const OPERATOR: Program = new Program(operator);

export function scheduleField(name: string): string {
  return `schedule:${nameText(name, "The schedule's name")}`;
}
