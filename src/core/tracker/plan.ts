import type { Params } from "../engine/operation.js";
import { Session } from "../session.js";
import { type Detail, sharedFields } from "./record.js";
import { type Request, runOf } from "./request.js";
import type { ParentExecution } from "./types.js";

const MAX_LABEL_LENGTH = 200;
const TIMESTAMP_END = '{"timestamp":"2027-01-31T09:00:00.000Z"'.length;

export interface TrackSettings {
  channel: string;
  n8nUrl: string | undefined;
  workflowName: string | undefined;
}

/** All that requests which differ only in their item have in common. A run of such requests works it out once. */
export class Plan {
  readonly params: Params;
  readonly link: string | undefined;
  readonly channel: string;
  private readonly shared: string;

  constructor(
    session: Session,
    private readonly model: Request,
    readonly settings: TrackSettings,
  ) {
    const { action, keyPrefix, keySuffix, ttl, update } = model;
    const { connection, wakeups } = session.engine;
    const run = runOf(model.run);
    const detail: Detail = {
      keyPrefix,
      keySuffix,
      ttl,
      status: label(update && statusOf(model)),
      executionId: label(run?.id),
      workflowId: label(run?.workflowId),
      workflowName: label(run?.workflowName ?? settings.workflowName),
    };
    this.link = linkTo(run, settings) ?? session.actor.link;
    this.channel = connection.channelPrefix + settings.channel;
    const runField = `,"parentExecution":${model.run}`;
    this.shared = `${runField},${JSON.stringify(sharedFields(action, detail, this.link)).slice(1, -1)}`;
    const valueEnd = action === "add" ? TIMESTAMP_END + Buffer.byteLength(runField) : undefined;
    const actor = new Session(session.engine, { ...session.actor, link: this.link });
    const fields = {
      action: `track.${action}`,
      detail,
      ttl: String(ttl),
      valueEnd,
      channel: this.channel,
      client: wakeups.inbox,
    };
    this.params = action === "add" ? actor.startParams(fields) : actor.params(fields);
  }

  fits(request: Request, settings: TrackSettings): boolean {
    const { model } = this;
    return (
      settings === this.settings &&
      request.action === model.action &&
      request.keyPrefix === model.keyPrefix &&
      request.keySuffix === model.keySuffix &&
      request.ttl === model.ttl &&
      request.run === model.run &&
      (request.update === undefined || label(statusOf(request)) === this.params.fields.detail?.status)
    );
  }

  /** The published record, up to its ending. tracker.lua relies on the order of its first two fields. */
  recordStart(request: Request, time: string): string {
    const item = `"itemId":${JSON.stringify(request.itemId)},"fullKey":${JSON.stringify(request.key)}`;
    const start = `{"timestamp":"${time}"${this.shared},${item}`;
    if (request.update === undefined) return start;
    const { errorMessage: message, errorDetails: details } = request.update.fields;
    const error = (message ?? details ?? null) === null ? undefined : { message, details };
    return `${start},${JSON.stringify({ status: statusOf(request), error }).slice(1, -1)}`;
  }
}

export function linkTo(run: ParentExecution | undefined, { n8nUrl }: TrackSettings): string | undefined {
  const [id, workflowId] = [label(run?.id), label(run?.workflowId)];
  if (n8nUrl === undefined || id === undefined || workflowId === undefined) return undefined;
  return `${n8nUrl}/workflow/${encodeURIComponent(workflowId)}/executions/${encodeURIComponent(id)}`;
}

function statusOf({ update, keySuffix }: Request): unknown {
  return update?.fields.status ?? keySuffix;
}

/** Only a short word or number may go into the audit log. */
function label(value: unknown): string | undefined {
  if (typeof value !== "string" && typeof value !== "number" && typeof value !== "boolean") return undefined;
  return String(value).slice(0, MAX_LABEL_LENGTH).toWellFormed() || undefined;
}
