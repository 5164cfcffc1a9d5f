import type { IExecuteFunctions } from "n8n-workflow";
import { type ResetOutcome, RUN_STATUSES, type RunStatus } from "../../src/core/index.js";
import { piecesOf } from "./parameter.js";
import { STATUS_WITH_FENCE } from "./properties.js";

/** A run as Get Status, or a guard's second output, describes it. It is a user's item, so it may be anything. */
interface Described {
  fence?: unknown;
  status?: unknown;
  holders?: unknown;
}

/** An expression that reads a field named fence. It captures what it reads it from. */
const FENCE_FIELD = /^\{\{(.+?)(?:\??\.fence|\[["']fence["']\])\s*\}\}$/s;

/** Resets the run that the parameters name. Get Status gives no fence when there is nothing to reset. */
export async function resetSeen<Status extends RunStatus>(
  context: IExecuteFunctions,
  index: number,
  reset: (seen: { fence: number; status?: Status }) => Promise<ResetOutcome>,
): Promise<ResetOutcome> {
  const given = context.getNodeParameter("fence", index);
  if (given === null) return { status: "absent" };
  const fence = Number(given);
  const chosen = context.getNodeParameter("status", index, STATUS_WITH_FENCE);
  const status = chosen === STATUS_WITH_FENCE ? statusWith(context, index, fence) : chosen;
  return reset({ fence, status: status as Status | undefined });
}

/**
 * The status that came with the fence, wherever that came from. The input item's own `status` will not do: after an
 * approval step or an HTTP request it means something else.
 */
function statusWith(context: IExecuteFunctions, index: number, fence: number): RunStatus | undefined {
  const raw = String(context.getNodeParameter("fence", index, "", { rawExpressions: true }));
  const pieces = piecesOf(raw.trim()).filter(Boolean);
  const source = pieces.length === 1 ? FENCE_FIELD.exec(String(pieces[0]))?.[1] : undefined;
  const described = (
    source ? context.evaluateExpression(`{{${source} }}`, index) : context.getInputData()[index]?.json
  ) as Described | undefined;
  // A lock's own status says only whether it is taken.
  const runs: (Described | undefined)[] = Array.isArray(described?.holders) ? described.holders : [described];
  const status = runs.find((run) => Number(run?.fence) === fence)?.status;
  return status === "duplicate" ? "done" : RUN_STATUSES.find((known) => known === status);
}
