import { z } from "zod";
import { leased, retries, settleEndpoints } from "./deliveries.js";
import type { Endpoints } from "./endpoints.js";
import * as field from "./fields.js";

const { status, duration } = field;
const addition = {
  name: field.name,
  key: field.key,
  value: z.unknown().describe("Any JSON."),
  id: field.key.optional().describe("A value whose id was seen under this key is dropped."),
  keep: duration("How long the id is remembered."),
};

export function gatherEndpoints(api: Endpoints): void {
  api.call("/v1/gather/add", {
    summary: "Add a value to its key's batch, for a consumer to handle",
    input: addition,
    output: status("added", "duplicate"),
    run: (guard, { name, key, value, ...options }) => guard.gather(name).add(key, value, options),
  });

  api.call("/v1/gather/claim", {
    summary: "Add a value and wait for its batch; one of the batch's callers gets it, and the others were merged",
    input: {
      ...addition,
      quiet: duration("The pause that ends a batch."),
      maxWait: duration("The longest that a batch stays open."),
      maxItems: z.int().optional(),
      ...retries,
      token: field.ownToken,
    },
    output: z.union([status("batch").extend({ values: z.array(z.unknown()), ...leased }), status("merged")]),
    waits: true,
    large: {},
    run: (guard, { name, key, value, ...options }) => guard.gather(name).claim(key, value, options),
  });

  settleEndpoints(api, "gather");
}
