import { LEASE, TIMEOUT } from "../common.js";
import type { Span } from "../faults.js";
import { faultsDuring, groupBy, type History, keyOf, overlaps, type Run, successorsOf } from "../history.js";
import { ROUNDING } from "./finished.js";
import type { Finding } from "./index.js";

/** After a fault is mended, a request may still have to time out, and a lease that was granted meanwhile be short. */
const RECOVERY = TIMEOUT + LEASE;

/** A live process keeps its leases, however long its event loop is blocked. */
export function* leasesKept(history: History): Iterable<Finding> {
  const successors = successorsOf(history.runs);
  const repeats = repeatsOf(history.runs, successors);
  for (const run of history.runs) {
    if (!mustKeepLease(run, history)) continue;
    const [successor, repeat] = [successors.get(run), repeats.get(run)];
    if (!run.endedTrusted) yield ["a live process lost a lease", run];
    if ((run.limit ?? 1) === 1 && successor?.started < run.ended) {
      yield ["a run started beside that of a live process", run, successor];
    }
    if (repeat && mustKeepLease(run, history, Math.max(run.ended, repeat.started))) {
      yield ["work that a live process finished was repeated", run, repeat];
    }
  }
}

/** The guard renews this run's lease, and nothing stood in its way. */
export function mustKeepLease({ seat, started, ended, isByHand }: Run, history: History, until = ended) {
  const isInTheWay = (stall: Span) => overlaps(stall, started - LEASE, until);
  return (
    !isByHand &&
    ended !== undefined &&
    faultsDuring(history, seat, started - RECOVERY, until).every(({ sparesLeases }) => sparesLeases) &&
    !history.linkStalls.some(isInTheWay) &&
    !history.stalls.some((stall) => stall.seat === seat && isInTheWay(stall))
  );
}

/** For work that finished, a run that did it again. It does not matter here whether anybody was told of the first. */
function repeatsOf(runs: Run[], successors: Map<Run, Run | undefined>) {
  const repeats = new Map<Run, Run>();
  for (const [run, next] of successors) {
    if (run.kind === "once" && run.threw === false && next?.started < run.ended + run.keep - ROUNDING) {
      repeats.set(run, next);
    }
  }
  const deliveries = runs.filter(({ values }) => values);
  for (const ofKey of groupBy(deliveries, keyOf).values()) {
    const finishedBy = new Map<string, Run>();
    for (const run of ofKey.sort((a, b) => a.fence - b.fence)) {
      for (const value of run.values) {
        const before = finishedBy.get(value);
        if (before && !repeats.has(before)) repeats.set(before, run);
        if (run.threw === false) finishedBy.set(value, run);
      }
    }
  }
  return repeats;
}
