// What the resets of all features have in common.

import type { Result } from "../engine/operation.js";
import { invalid } from "../errors.js";
import { choice, integer, optional, type Rule } from "../options.js";
import type { ResetOutcome } from "./types.js";

export const LEASE_STATUSES = ["running", "crashed", "held"] as const;
/** A once key is also remembered after its lease. */
export const RUN_STATUSES: readonly [...typeof LEASE_STATUSES, "failed", "done"] = [
  ...LEASE_STATUSES,
  "failed",
  "done",
];

const fenceRule: Rule<number> = (given, name) => {
  if (given === undefined) throw invalid("A reset needs the `fence` that you saw. Take it from `inspect`.");
  return integer()(given, name);
};

/** The rules for what the person saw, which is one of these statuses. */
export function seenRules<Status extends string>(
  statuses: readonly [Status, ...Status[]],
): { fence: Rule<number>; status: Rule<Status | undefined> } {
  return { fence: fenceRule, status: optional(choice(...statuses)) };
}

export function resetOutcome({ outcome }: Result): ResetOutcome {
  return { status: outcome === "changed" || outcome === "absent" ? outcome : "reset" };
}
