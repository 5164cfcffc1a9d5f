// The record that the template publishes, and that its sheet is filled from. Its start is known before the operation runs;
// the script adds the ending for the outcome.
import type { AuditEvent } from "../audit/types.js";
import type { TrackAction } from "./types.js";

/** What a record says for each outcome. An update has the caller's status instead. */
const VERDICTS: Record<string, { status: string; result?: { isMember: boolean } }> = {
  found: { status: "Item_Found", result: { isMember: true } },
  absent: { status: "Item_Not_Found", result: { isMember: false } },
  added: { status: "In_Progress_Marked" },
  running: { status: "Already_In_Progress" },
  duplicate: { status: "Already_Completed" },
  removed: { status: "Tracking_Removed" },
};

export const ENDINGS: Record<string, string> = Object.fromEntries(
  Object.entries(VERDICTS).map(([outcome, verdict]) => [outcome, `,${JSON.stringify(verdict).slice(1)}`]),
);

/** The `detail` of a tracker's audit event: short labels, from which its record can be made again. */
export type Detail = {
  keyPrefix: string;
  keySuffix: string;
  ttl: number;
  status?: string;
  executionId?: string;
  workflowId?: string;
  workflowName?: string;
};

/** The fields of a record that do not depend on the item, the time, the run or the outcome. */
export function sharedFields(action: TrackAction, detail: Detail, link: string | undefined): object {
  return {
    utilityName: "ItemTracker",
    action,
    keyPrefix: detail.keyPrefix,
    ttl_seconds: detail.ttl,
    troubleshootExecutionUrl: link,
    workflowName: detail.workflowName,
    WorkflowId: detail.workflowId,
    url: link,
  };
}

/** The template's record for an audit event of the tracker, less `error`, which is a payload. Undefined for others. */
export function trackerRecordOf(event: AuditEvent): Record<string, unknown> | undefined {
  if (!event.action.startsWith("track.") || event.detail === undefined) return undefined;
  const detail = event.detail as Detail;
  const { executionId: id, workflowId } = detail;
  const run = (id ?? workflowId) === undefined ? undefined : { id, workflowId };
  return {
    timestamp: event.time,
    parentExecution: run,
    itemId: event.key.slice(detail.keyPrefix.length + 1, -detail.keySuffix.length - 1),
    fullKey: event.key,
    ...sharedFields(event.action.slice("track.".length) as TrackAction, detail, event.link),
    ...(VERDICTS[event.outcome] ?? { status: detail.status }),
  };
}
