import { type Fragment, Program } from "../engine/program.js";
import { fieldPrefix, type Key, keyText } from "../key.js";
import { leaseLua, recordsLua, viewLua, waitersLua } from "../lease/fragments.js";
import { resetLua } from "../lease/reset.js";
import ending from "./ending.lua";
import once from "./once.lua";
import operator from "./operator.lua";
import shortcut from "./shortcut.lua";

const endingLua: Fragment = { lua: ending, keys: ["parcels"] };

export const ONCE: Program = new Program(leaseLua, recordsLua, endingLua, { early: shortcut, lua: once }).highVolume();
export const OPERATOR: Program = new Program(leaseLua, recordsLua, waitersLua, viewLua, resetLua, endingLua, {
  lua: operator,
});

export function onceField(key: Key): string {
  return fieldPrefix("once") + keyText(key);
}
