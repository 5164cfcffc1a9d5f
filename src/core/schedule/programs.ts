import { type Fragment, Program } from "../engine/program.js";
import { nameText } from "../key.js";
import { leaseLua, recordsLua, viewLua } from "../lease/fragments.js";
import { resetLua } from "../lease/reset.js";
import operatorLua from "./operator.lua";
import state from "./state.lua";
import tickLua from "./tick.lua";

const stateLua: Fragment = { lua: state, keys: ["schedules"] };

/** Runs start and end in one batcher, so a process's next tick never overtakes the end of its last run. */
export const TICK: Program = new Program(leaseLua, stateLua, { lua: tickLua });
export const OPERATOR: Program = new Program(leaseLua, recordsLua, viewLua, resetLua, stateLua, { lua: operatorLua });

export function scheduleField(name: string): string {
  return `schedule:${nameText(name, "The schedule's name")}`;
}
