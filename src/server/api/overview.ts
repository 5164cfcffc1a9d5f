// What an operator asks about the namespace as a whole.
import { z } from "zod";
import { version } from "../../../package.json";
import { inspectKey, type KeyLeases, parseKey } from "../../core/index.js";
import { advisedFindings } from "../../local-redis/index.js";
import { ONE_RECORD } from "./answers.js";
import type { Endpoints } from "./endpoints.js";
import * as field from "./fields.js";
import { lockState } from "./lock.js";
import { onceState } from "./once.js";
import { scheduleState } from "./schedule.js";
import { JSON_LINES, jsonLines } from "./stream.js";

export function overviewEndpoints(api: Endpoints): void {
  api.read("/v1/info", {
    summary: "Check the token, and see what this service is",
    input: {},
    output: z.object({ version: z.string(), namespace: z.string(), time: field.time }),
    run: async ({ namespace }) => ({ version, namespace, time: new Date().toISOString() }),
  });

  api.read("/v1/doctor", {
    summary: "Look for server settings that weaken the guarantees",
    input: {},
    output: z.object({
      findings: z.array(
        z.object({
          check: z.string(),
          level: z.enum(["ok", "warning", "problem"]),
          summary: z.string(),
          advice: z.string().optional(),
        }),
      ),
    }),
    run: async (guard) => ({ findings: advisedFindings(await guard.doctor()) }),
  });

  api.read("/v1/status", {
    summary: "See one key as a guard, a lock and a schedule",
    input: { key: z.string().transform(parseKey).describe("As listings and the audit log spell it.") },
    output: z.object({
      key: field.key.describe("The key as a POST takes it."),
      once: onceState,
      lock: lockState,
      schedule: scheduleState,
    }),
    large: ONE_RECORD,
    run: async (guard, { key }) => ({ key, ...(await inspectKey(guard, key)) }),
  });

  api.stream("/v1/leases", {
    summary: "List every key that is running, crashed or held, in no order",
    input: {
      kind: z.string().optional().describe('Only this feature, such as "once" or "lock".'),
      status: field.leaseView.shape.status.optional().describe("Only keys with a holder in this state."),
      prefix: z.string().default("").describe("Only keys that begin with this."),
      limit: field.queryLimit,
    },
    output: z.object({ kind: z.string(), key: z.string(), holders: z.array(field.leaseView), waiting: z.int() }),
    format: JSON_LINES,
    run(guard, { kind, status, prefix, limit }, signal) {
      async function* wanted(): AsyncGenerator<KeyLeases> {
        for await (const leases of guard.leases({ kind })) {
          if (signal.aborted) return;
          const hasStatus = status === undefined || leases.holders.some((holder) => holder.status === status);
          if (hasStatus && leases.key.startsWith(prefix)) yield leases;
        }
      }
      return jsonLines(wanted(), limit);
    },
  });
}
