import { z } from "zod";
import type { TrackRequest } from "../../core/index.js";
import { stringifyJson } from "../json.js";
import { MB } from "./answers.js";
import type { Endpoints } from "./endpoints.js";
import { anyJson } from "./fields.js";

const label = z.union([z.string(), z.number(), z.bigint().meta({ type: "integer" })], {
  error: "must be a string or a number",
});
const anything = z.unknown().optional();

export function trackerEndpoints(api: Endpoints): void {
  api.call("/v1/track", {
    summary: "Check, add, update or delete an item on the key keyPrefix:itemId:keySuffix",
    input: {
      action: z.string().describe("check, add, update or delete."),
      keyPrefix: label.optional(),
      itemId: label,
      keySuffix: label.optional(),
      TTL: label.optional().describe('Seconds, or a duration such as "2h".'),
      parentExecution: anything.describe("The run that asks: an object with id and workflowId."),
      updateValue: anyJson,
      channel: z.string().optional().describe("Where the record is published."),
      n8nUrl: z.string().optional().describe("The address of n8n, for the link to parentExecution."),
      workflowName: z.string().optional(),
    },
    output: z.object({
      success: z.boolean(),
      actionPerformed: z.enum(["check", "add", "update", "delete"]),
      itemId: label,
      isMember: z.boolean().optional(),
      status: anything,
      errorMessage: anything,
      errorDetails: anything,
      state: anything,
      ttlRemaining: z.number().nullish(),
      heldBy: anything,
      inProgressCleared: z.boolean().optional(),
      troubleshootExecutionUrl: z.string().nullable(),
      logMessage: z.string(),
    }),
    // Only a check and an add that was turned down have the stored `state`.
    large: { expected: () => MB, changedNothing: (response) => "state" in response },
    run(guard, { channel, n8nUrl, workflowName, ...request }) {
      request.parentExecution = asText(request.parentExecution);
      request.updateValue = asText(request.updateValue);
      return guard.track(request as TrackRequest, { channel, n8nUrl, workflowName });
    },
  });
}

/** JSON text is the form in which the tracker takes long numbers. */
function asText(value: unknown): unknown {
  return value !== null && (typeof value === "object" || typeof value === "bigint") ? stringifyJson(value) : value;
}
