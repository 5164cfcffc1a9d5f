import { Program } from "../engine/program.js";
import { fieldPrefix, type Key, keyText } from "../key.js";
import once from "./once.lua";
import operator from "./operator.lua";

export const ONCE: Program = new Program(once).highVolume();
export const OPERATOR: Program = new Program(operator);

export function onceField(key: Key): string {
  return fieldPrefix("once") + keyText(key);
}
