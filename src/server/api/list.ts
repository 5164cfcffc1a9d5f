import { z } from "zod";
import { MAX_ANSWER, MB } from "./answers.js";
import { leased, retries, settleEndpoints } from "./deliveries.js";
import type { Endpoints } from "./endpoints.js";
import * as field from "./fields.js";

const { name, row } = field;
const side = z.enum(["left", "right"]).optional();
/** What is popped is gone from Redis, and has to fit in one answer. */
const MAX_POP = 10_000;
const POP_SIZE = "8mb";

export function listEndpoints(api: Endpoints): void {
  api.call("/v1/list/push", {
    summary: "Add strings to a list, by default on the left",
    input: { name, values: field.strings, side, batchSize: z.int().optional(), failFast: z.boolean().optional() },
    output: z.object({ rows: z.array(row.extend({ listLength: z.int().nullable() })) }),
    large: { expected: ({ values }) => values.length * field.ROW_BYTES },
    run: async (guard, { name, values, ...options }) => ({ rows: await guard.list(name).push(values, options) }),
  });

  api.call("/v1/list/pop", {
    summary: "Remove values for good, by default from the right",
    input: { name, side, max: z.int().max(MAX_POP).optional() },
    output: z.object({ values: z.array(z.string()) }),
    large: { expected: ({ max = 1 }) => (max > 1 ? MAX_ANSWER : 4 * MB) },
    run: async (guard, { name, ...options }) => ({
      values: await guard.list(name).pop({ ...options, maxSize: POP_SIZE }),
    }),
  });

  api.call("/v1/list/take", {
    summary: "Lease values, which come back unless they are completed",
    input: {
      name,
      side,
      max: z.int().optional(),
      wait: field.duration("How long to wait for a first value."),
      ...retries,
      token: field.ownToken,
    },
    output: z.object({ values: z.array(z.object({ value: z.string(), ...leased })) }),
    // A script call hands out a few megabytes at most, except to takes that repeat their token.
    large: { signal: "always", expected: ({ token, wait }) => (token !== undefined && wait === undefined ? MB : 0) },
    run: async (guard, { name, ...options }) => ({ values: await guard.list(name).take(options) }),
  });

  settleEndpoints(api, "list");
}
