import { groupBy, type History, keyOf, type Run } from "../history.js";
import type { Finding } from "./index.js";

/** Redis's clock counts whole milliseconds. */
export const ROUNDING = 2;

/** Promise 3, and what it means for ticks and for events that a route has accepted. */
export function* finishedStaysFinished(history: History): Iterable<Finding> {
  yield* onceKeys(history);
  yield* ticks(history);
  yield* deliveries(history);
}

function* onceKeys({ runs, calls }: History): Iterable<Finding> {
  const runsByKey = groupBy(runs, keyOf);
  const onceCalls = calls.filter(({ kind }) => kind === "once");
  for (const [key, ofKey] of groupBy(onceCalls, keyOf)) {
    const ordered = (runsByKey.get(key) ?? []).sort((a, b) => a.fence - b.fence);
    const byId = new Map(ordered.map((run) => [run.id, run]));
    const nextOf = new Map(ordered.map((run, index) => [run, ordered[index + 1]]));

    // When each result was first known to be recorded: its run was told so, or a duplicate was given it.
    const recordedAt = new Map<Run, number>();
    for (const call of ofKey) {
      if (!["ran", "completed", "duplicate"].includes(call.status)) continue;
      const run = call.status === "duplicate" ? byId.get(call.answer) : call.run;
      if (run?.threw !== false) yield ["a result came from no run of this key that had finished", call, run];
      else recordedAt.set(run, Math.min(recordedAt.get(run) ?? call.returned, call.returned));
    }

    for (const run of recordedAt.keys()) {
      const next = nextOf.get(run);
      if (next?.started < run.ended + run.keep - ROUNDING) yield ["finished work ran again", run, next];
    }
    for (const call of ofKey) {
      const replayed = call.status === "duplicate" && byId.get(call.answer);
      if (replayed && call.invoked > recordedAt.get(replayed) + replayed.keep + ROUNDING) {
        yield ["a result was replayed after its keep had ended", call, replayed];
      }
      if (call.status !== "running" && call.status !== "held") continue;
      for (const [run, time] of recordedAt) {
        if (time < call.invoked && call.returned < run.ended + run.keep - ROUNDING) {
          yield ["a finished key's result was not replayed", call, run];
        }
      }
    }
    for (const [run, next] of nextOf) {
      if (run.hold && next && !run.threw) yield ["a key that should be held or done ran again", run, next];
    }
  }
}

function* ticks({ runs }: History): Iterable<Finding> {
  const scheduled = runs.filter(({ kind }) => kind === "schedule");
  for (const ofKey of groupBy(scheduled, keyOf).values()) {
    for (const [index, run] of ofKey.sort((a, b) => a.fence - b.fence).entries()) {
      if (run.tick <= ofKey[index - 1]?.tick) yield ["a tick ran twice, or after a later one", ofKey[index - 1], run];
    }
  }
}

function* deliveries({ runs, calls }: History): Iterable<Finding> {
  const latest = new Map<string, Run>();
  const completed = new Set(calls.filter(({ status }) => status === "completed").map(({ run }) => run));
  for (const run of runs.filter(({ values }) => values).sort((a, b) => a.fence - b.fence)) {
    for (const value of run.values) {
      const before = latest.get(value);
      if (before && completed.has(before)) yield ["an acknowledged value was delivered again", before, run];
      else if (before?.attempt >= run.attempt) yield ["a value came again, and not as a later attempt", before, run];
      latest.set(value, run);
    }
  }
  const stored = calls.filter(({ eventId, id }) => eventId && latest.has(id));
  for (const copies of groupBy(stored, ({ eventId }) => eventId).values()) {
    if (copies.length > 1) yield ["a route delivered two copies of one event", ...copies];
  }
}
