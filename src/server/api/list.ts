import { z } from "zod";
import { leased, retries, settleEndpoints } from "./deliveries.js";
import type { Endpoints } from "./endpoints.js";
import * as field from "./fields.js";

const { name, row } = field;
const side = z.enum(["left", "right"]).optional();
/** What is popped is gone from Redis, and has to fit in one answer. */
const MAX_POP = 10_000;

export function listEndpoints(api: Endpoints): void {
  api.call("/v1/list/push", {
    summary: "Add strings to a list, by default on the left",
    input: { name, values: field.strings, side, batchSize: z.int().optional(), failFast: z.boolean().optional() },
    output: z.object({ rows: z.array(row.extend({ listLength: z.int().nullable() })) }),
    run: async (guard, { name, values, ...options }) => ({ rows: await guard.list(name).push(values, options) }),
  });

  api.call("/v1/list/pop", {
    summary: "Remove values for good, by default from the right",
    input: { name, side, max: z.int().max(MAX_POP).optional() },
    output: z.object({ values: z.array(z.string()) }),
    run: async (guard, { name, ...options }) => ({ values: await guard.list(name).pop(options) }),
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
    run: async (guard, { name, ...options }) => ({ values: await guard.list(name).take(options) }),
  });

  settleEndpoints(api, "list");
}
