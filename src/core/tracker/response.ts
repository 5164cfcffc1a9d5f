import type { Engine } from "../engine/engine.js";
import type { Reply } from "../engine/operation.js";
import { OnceguardError } from "../errors.js";
import { isObject, readStored } from "./json.js";
import { type Answer, type Job, recordOf } from "./operations.js";
import { linkTo } from "./plan.js";
import { runOf } from "./request.js";
import type { TrackResponse } from "./types.js";

/** As tracker.lua sends it. The time left is -2 where there is no value, and -1 where it has no end. */
type Found = [value?: Buffer, msLeft?: Reply, cleared?: Reply, publishError?: Buffer];

const NOTHING: Found = [];
const warnedOfPublishing = new WeakSet<Engine>();

export function respond(engine: Engine, job: Job, { outcome, detail }: Answer): TrackResponse {
  const { request, plan } = job;
  const response: TrackResponse = {
    success: true,
    actionPerformed: request.action,
    itemId: request.itemId,
    troubleshootExecutionUrl: plan.link ?? null,
    logMessage: recordOf(job, outcome),
  };
  if (outcome === "added" && detail === undefined) return response;

  const [value, left = -2, cleared, publishError] = (detail ?? NOTHING) as Found;
  const msLeft = Number(left);
  if (publishError !== undefined) warnOfPublishing(engine, plan.channel, String(publishError));
  const state = msLeft === -2 ? null : readStored(String(value));
  const stored = { state, ttlRemaining: msLeft < 0 ? null : Math.ceil(msLeft / 1000) };
  if (request.action === "check") return { ...response, isMember: outcome === "found", ...stored };

  const run = isObject(state) ? runOf(state.parentExecution) : undefined;
  const heldBy = run === undefined ? null : { ...run, url: linkTo(run, plan.settings) ?? null };
  if (request.update !== undefined) {
    const { status, errorMessage, errorDetails } = request.update.fields;
    return { ...response, status, errorMessage, errorDetails, inProgressCleared: Number(cleared) === 1, heldBy };
  }
  if (outcome !== "running" && outcome !== "duplicate") return response;
  return {
    ...response,
    success: false,
    status: outcome === "running" ? "in_progress" : "completed",
    heldBy,
    ...stored,
  };
}

function warnOfPublishing(engine: Engine, channel: string, reason: string): void {
  if (warnedOfPublishing.has(engine)) return;
  warnedOfPublishing.add(engine);
  const message = `The tracker works, but its records are not published on ${channel}: ${reason}`;
  engine.warn(new OnceguardError("PERMISSION_DENIED", message));
}
