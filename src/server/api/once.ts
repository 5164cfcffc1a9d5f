import { z } from "zod";
import { RUN_STATUSES } from "../../core/index.js";
import { ONE_RECORD } from "./answers.js";
import type { Endpoints } from "./endpoints.js";
import * as field from "./fields.js";
import { givingUp, renewal } from "./owner.js";
import { JSON_LINES, jsonLines } from "./stream.js";

const { key, token, fence, time, status, anyJson: value } = field;
const link = z.string().optional();
const omitted = z.string().optional().describe("Why there is no result: it could not be stored, or was erased.");

export const onceState = z.union([
  status("free"),
  field.leaseView,
  status("done", "failed").extend({
    fence,
    attempt: z.int(),
    startedAt: time,
    finishedAt: time,
    expiresAt: time,
    link,
    value,
    omitted,
  }),
]);

export function onceEndpoints(api: Endpoints): void {
  api.call("/v1/once/claim", {
    summary: "Take a key, unless its work is running or has finished",
    input: {
      key,
      lease: field.lease,
      keep: field.duration("How long the result is remembered."),
      wait: field.duration("How long a duplicate waits for the first run's result."),
      onCrash: z.enum(["retry", "hold"]).optional().describe("What follows when the lease runs out."),
      fingerprint: z.unknown().optional().describe("Any JSON. The same key with other content is a mismatch."),
      token: field.ownToken,
    },
    output: z.union([
      status("claimed").extend({ token, fence, attempt: z.int() }),
      status("duplicate").extend({ value, omitted, fence, finishedAt: time, link }),
      status("running", "mismatch", "held").extend({ fence, link }),
    ]),
    large: {
      alwaysStarts: true,
      isSmall: (outcome) => !("value" in outcome) || outcome.value === undefined,
      signal: "in bulk",
      changedNothing: ({ status }) => status !== "claimed",
    },
    run: (guard, { key, ...options }) => guard.once.claim(key, options),
  });

  api.call(
    "/v1/once/renew",
    renewal({ key }, (guard, { key, token, ...options }) => guard.once.renew(key, token, options)),
  );

  api.call("/v1/once/complete", {
    summary: "Record that the work has finished, with the result that duplicates get",
    input: { key, token, value },
    output: status("completed").extend({ omitted }),
    run: (guard, { key, token, value }) => guard.once.complete(key, token, value),
  });

  api.call(
    "/v1/once/release",
    givingUp({ key }, (guard, { key, token, hold }) => guard.once.release(key, token, { hold })),
  );

  api.call("/v1/once/inspect", {
    summary: "See a key's state",
    input: { key },
    output: onceState,
    large: ONE_RECORD,
    run: (guard, { key }) => guard.once.inspect(key),
  });

  api.call("/v1/once/reset", {
    summary: "Free a key or mark it done, if it still has the fence and status that you saw",
    input: {
      key,
      fence,
      status: z
        .enum(RUN_STATUSES)
        .optional()
        .describe("The status that you saw. Without it, a key that is done is left alone."),
      to: z.enum(["free", "done"]).optional(),
      value,
    },
    output: field.resetOutcome,
    run: (guard, { key, ...options }) => guard.once.reset(key, options),
  });

  api.call("/v1/once/erase", {
    summary: "Remove a key's result, link and fingerprint, while it stays done",
    input: { key },
    output: status("erased", "absent", "running", "crashed", "held"),
    run: (guard, { key }) => guard.once.erase(key),
  });

  api.stream("/v1/once/search", {
    summary: "Find remembered keys by their beginning, in no order",
    input: { prefix: z.string().default(""), limit: field.queryLimit },
    output: status("done", "failed").extend({ key: z.string(), fence, finishedAt: time }),
    format: JSON_LINES,
    run: (guard, { prefix, limit }, signal) => jsonLines(guard.once.search(prefix, { signal }), limit),
  });
}
