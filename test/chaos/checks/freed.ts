import { SCHEDULES, TIMEOUT } from "../common.js";
import type { Span } from "../faults.js";
import { type Call, faultsDuring, groupBy, type History, keyOf, overlaps } from "../history.js";
import type { Finding } from "./index.js";

const REFUSALS = ["running", "busy"];
/** For a request that was on its way when its sender gave up or died. */
const IN_FLIGHT = 400;
/** How long a dead waiter may keep its place. */
const WAITER_LIFE = 2000;

/** Promise 4. Every refusal must be explained by a call that may have had the key at that time. */
export function* freedInTime(history: History): Iterable<Finding> {
  const guarded = history.calls.filter(({ kind }) => kind === "once" || kind === "lock");
  for (const ofKey of groupBy(guarded, keyOf).values()) {
    const refused = ofKey.filter(isPlainRefusal).sort((a, b) => a.returned - b.returned);
    const holds = ofKey.flatMap((call) => mayHold(call, history)).sort((a, b) => b.from - a.from);
    let heldUntil = 0;
    for (const call of refused) {
      while (holds.at(-1)?.from <= call.returned) heldUntil = Math.max(heldUntil, holds.pop().to);
      if (heldUntil < call.invoked) yield [`a ${call.kind} key was refused when nobody could have had it`, call];
    }
    for (const call of ofKey.filter(({ status }) => status === "held")) {
      const mayHaveCrashed = (other: Call) => other.invoked < call.returned && !endedCleanly(other, history);
      if (!call.hold || !ofKey.some(mayHaveCrashed)) yield ["a key was held although no run of it had crashed", call];
    }
  }

  if (!history.calls.some(({ kind }) => kind === "schedule")) return;
  const resumed = history.runs.filter(({ kind, started }) => kind === "schedule" && started > history.healedAt);
  for (const name of SCHEDULES) {
    if (!resumed.some(({ key }) => key === name)) yield ["a schedule did not run again after the faults", name];
  }
}

/** A slow refusal may follow a grant that came too late to be used. */
const isQuick = (call: Call) => call.returned - call.invoked < call.lease / 2;
const isPlainRefusal = (call: Call) => REFUSALS.includes(call.status) && !call.wait && isQuick(call);

/** No request of it can have been lost or repeated, and its work was not cut off. */
function endedCleanly(call: Call, history: History) {
  const { run, seat, invoked, returned } = call;
  if (returned === undefined || call.result === "unknown") return false;
  if (run?.call === undefined) return isQuick(call) && faultsDuring(history, seat, invoked, returned).length === 0;
  const wasPrompt = run.started - invoked < call.wait + TIMEOUT / 2 && returned - run.ended < TIMEOUT / 2;
  return run.endedTrusted && wasPrompt && faultsDuring(history, seat, invoked, returned).length === 0;
}

function mayHold(call: Call, history: History): Span[] {
  const { invoked: from, returned, lease } = call;
  if (endedCleanly(call, history)) {
    if (call.status === "claimed" || call.status === "renewed") return [{ from, to: returned + lease }];
    return call.run?.call || call.wait ? [{ from, to: returned }] : [];
  }
  const last = returned ?? call.diedAt;
  const faults = faultsDuring(history, call.seat, from, last).filter(({ name }) => name !== "client killed");
  // A process that lives on may still have a renewal waiting for a connection.
  const lastRequest = Math.max(last, ...faults.map(({ to }) => to)) + (returned === undefined ? 0 : TIMEOUT);
  const lasts = IN_FLIGHT + Math.max(lease, call.wait ? WAITER_LIFE : 0);

  // A blocked client may keep a key until its call returns. A frozen one renews nothing, so it has none meanwhile,
  // unless a fault of the servers or a busy machine has kept one of its requests waiting.
  const spans = [{ from, to: lastRequest + lasts }];
  for (const { freeze } of faults.filter((fault) => fault.freeze)) {
    const isAlone = faultsDuring(history, call.seat, freeze.from, freeze.to).length === 1;
    if (!isAlone || history.linkStalls.some((stall) => overlaps(stall, freeze.from, freeze.to))) continue;
    const span = spans.pop();
    spans.push({ from: span.from, to: freeze.from + lasts }, { from: freeze.to, to: span.to });
  }
  return spans;
}
