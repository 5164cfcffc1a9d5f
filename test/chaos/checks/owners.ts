import { groupBy, type History, keyOf, type Run, successorsOf } from "../history.js";
import type { Finding } from "./index.js";

/** Promise 1. A run is a valid owner from its start to the last moment at which it trusted its lease. */
export function* oneOwner({ runs, lostUpdates }: History): Iterable<Finding> {
  for (const ofKey of groupBy(runs, keyOf).values()) {
    const fences = new Map<number, Run>();
    for (const run of ofKey) {
      if (fences.has(run.fence)) yield ["two runs of a key had the same fence", fences.get(run.fence), run];
      fences.set(run.fence, run);
      if (run.wasRefused && run.endedTrusted) yield ["the resource refused an owner that still trusted its lease", run];
    }

    let [valid, previous]: [Run[], Run?] = [[]];
    for (const run of ofKey.filter(({ trustedAt }) => trustedAt).sort((a, b) => a.started - b.started)) {
      const limit = run.limit ?? 1;
      valid = [...valid.filter(({ trustedAt }) => trustedAt > run.started), run];
      if (valid.length > limit) yield [`a ${run.kind} key had more valid owners than ${limit}`, ...valid];
      else if (limit === 1 && run.fence < previous?.fence) yield ["a later owner had a lower fence", previous, run];
      previous = run;
    }
  }
  for (const name of lostUpdates) yield ["the resource lost an update although it checks fences", name];
}

/** Promise 2. Once a run with a higher fence has started, no step of the earlier one may succeed. */
export function* replacedChangesNothing({ runs, calls }: History): Iterable<Finding> {
  const successors = successorsOf(runs);
  for (const call of calls) {
    const { run, verb } = call;
    if (run === undefined || call.result !== "succeeded" || (run.limit ?? 1) > 1) continue;
    const successor = successors.get(run);
    if (successor?.started < (verb === "run" ? run.ended : call.invoked)) {
      yield [`a replaced owner's ${call.kind} ${verb} succeeded`, call, run, successor];
    }
  }
}
