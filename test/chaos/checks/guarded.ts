import { faultsDuring, type History } from "../history.js";
import type { Finding } from "./index.js";

const NOT_RUN = ["REDIS_UNAVAILABLE", "TIMEOUT", "NOT_REPLICATED", "OUT_OF_MEMORY"];
const RAN = ["WORK_FAILED", "LEASE_LOST", "NOT_RECORDED"];
/** GAP: the schedules here tick ten times a second, so an outage has them miss ticks. */
const WARNINGS = [...NOT_RUN, "LEASE_LOST", "HANDLER_FAILED", "GAP"];

/** Promise 6, and that a call's answer says truly whether its work ran. */
export function* noWorkInTheDark(history: History): Iterable<Finding> {
  for (const call of history.calls.filter(({ verb }) => verb === "run")) {
    const { run, seat, invoked } = call;
    const isInOutage = ({ outage }) => outage?.from < invoked && run.started < outage?.to;
    if (run && faultsDuring(history, seat, invoked, invoked).some(isInOutage)) {
      yield ["work ran while Redis could not be reached", call, run];
    }
    if (call.returned !== undefined && (call.status === "ran" || RAN.includes(call.code)) !== (run !== undefined)) {
      yield ["the answer does not say whether the work ran", call, run];
    }
  }
}

/** No crash, no hang, no error that the docs do not list, and no false alarm. */
export function* wellBehaved({ calls, warnings, incidents }: History): Iterable<Finding> {
  for (const incident of incidents) yield [incident];
  for (const call of calls) {
    if (call.code && ![...NOT_RUN, ...RAN].includes(call.code)) yield [`a call failed with ${call.code}`, call];
  }
  for (const warning of warnings) {
    if (!WARNINGS.includes(warning.code)) yield [`a client was warned of ${warning.code}`, warning];
  }
}
