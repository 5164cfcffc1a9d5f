import { type Call, faultsDuring, groupBy, type History, keyOf, type Run } from "../history.js";
import type { Finding } from "./index.js";

/** Every value that was taken in is handled to the end, and no other is delivered. */
export function* nothingLost(history: History): Iterable<Finding> {
  const adds = new Map(history.calls.filter(({ verb }) => verb === "add").map((call) => [call.id, call]));
  const handled = new Set<string>();
  for (const run of history.runs.filter(({ values }) => values)) {
    for (const value of run.values) {
      const add = adds.get(value);
      if (run.threw === false) handled.add(value);
      if (add === undefined || (add.key ?? value) !== run.key)
        yield ["a value was never added to this key", value, run];
      else if (add.result === "failed" || add.status === "duplicate") yield ["a refused value was delivered", add, run];
    }
  }

  const handledEvents = new Set([...handled].map((value) => adds.get(value)?.eventId));
  for (const add of adds.values()) {
    if (add.result !== "succeeded" || (add.eventId ? handledEvents.has(add.eventId) : handled.has(add.id))) continue;
    // A push is a plain LPUSH, which waits for no replica.
    const faults = add.kind === "list" ? faultsDuring(history, add.seat, add.invoked - 100, add.returned + 100) : [];
    if (!faults.some(({ name }) => /failover/.test(name))) yield [`a ${add.kind} lost a value`, add];
  }
}

/** On a gather's or a route's key, a value that was added after another had been is never delivered before it. */
export function* deliveredInOrder({ runs, calls }: History): Iterable<Finding> {
  const adds = new Map(calls.filter(({ verb }) => verb === "add").map((call) => [call.id, call]));
  const ordered = runs.filter(({ kind }) => kind === "gather" || kind === "route");
  for (const ofKey of groupBy(ordered, keyOf).values()) {
    let [newest, previous]: [Call?, Run?] = [];
    for (const run of ofKey.sort((a, b) => a.fence - b.fence)) {
      const isRetry = String(run.values) === String(previous?.values);
      for (const add of isRetry ? [] : run.values.flatMap((value) => adds.get(value) ?? [])) {
        if (add.result === "succeeded" && add.returned < newest?.invoked) yield ["a value was overtaken", add, newest];
        if (!(newest?.invoked > add.invoked)) newest = add;
      }
      previous = run;
    }
  }
}

/** One guard's values on a key are first delivered in the order of its calls, even if it waited for none of them. */
export function* deliveredAsCalled({ runs, calls }: History): Iterable<Finding> {
  // A client's calls are in the history in the order in which it made them.
  const adds = calls.filter(({ verb, result, isNewcomer }) => verb === "add" && result === "succeeded" && !isNewcomer);
  const undelivered = new Map(adds.map(({ id }, place) => [id, place]));
  const ordered = runs.filter(({ kind }) => kind === "gather" || kind === "route");
  for (const ofKey of groupBy(ordered, keyOf).values()) {
    const furthest = new Map<string, number>();
    for (const value of ofKey.sort((a, b) => a.fence - b.fence).flatMap(({ values }) => values)) {
      const place = undelivered.get(value);
      if (!undelivered.delete(value)) continue;
      const add = adds[place];
      const before = furthest.get(add.who) ?? -1;
      if (place > before) furthest.set(add.who, place);
      else yield [`a ${add.kind} delivered a value after that of a later call`, add, adds[before]];
    }
  }
}
