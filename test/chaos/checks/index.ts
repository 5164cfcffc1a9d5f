// Holds a history against the promise in docs/guarantees.md. Only the check of the audit log reads anything that the
// product recorded; the others use what clients saw, on a clock that they share.
import type { History } from "../history.js";
import { audited } from "./audited.js";
import { finishedStaysFinished } from "./finished.js";
import { freedInTime } from "./freed.js";
import { noWorkInTheDark, wellBehaved } from "./guarded.js";
import { leasesKept } from "./kept.js";
import { oneOwner, replacedChangesNothing } from "./owners.js";
import { deliveredAsCalled, deliveredInOrder, nothingLost } from "./queues.js";

/** What is wrong, and the entries that show it. */
export type Finding = [problem: string, ...evidence: unknown[]];

const checks = {
  "one owner": oneOwner,
  "replaced owner": replacedChangesNothing,
  "finished work": finishedStaysFinished,
  "freed in time": freedInTime,
  "leases kept": leasesKept,
  "audit log": audited,
  "no work without Redis": noWorkInTheDark,
  "nothing lost": nothingLost,
  order: deliveredInOrder,
  "order of calls": deliveredAsCalled,
  "well behaved": wellBehaved,
};

export type Rule = keyof typeof checks;

export function check(history: History) {
  return Object.entries(checks).flatMap(([rule, find]) =>
    [...find(history)].map(([problem, ...evidence]) => ({ rule: rule as Rule, problem, evidence })),
  );
}
