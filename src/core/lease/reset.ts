// What the resets of all features have in common.
import type { Result } from "../engine/step.js";
import { invalid } from "../errors.js";
import { integer, type Rule } from "../options.js";
import type { ResetOutcome } from "./types.js";

export const fenceRule: Rule<number> = (given, name) => {
  if (given === undefined) throw invalid("A reset needs the `fence` that you saw. Take it from `inspect`.");
  return integer()(given, name);
};

export function resetOutcome({ outcome, resent }: Result): ResetOutcome {
  if (outcome === "absent") return { status: resent ? "reset" : "absent" };
  return { status: outcome === "changed" ? "changed" : "reset" };
}
