import { z } from "zod";
import { type AuditOptions, parseKey } from "../../core/index.js";
import { CSV_HEADER, csvRows } from "../../sinks/index.js";
import type { Endpoints } from "./endpoints.js";
import * as field from "./fields.js";
import { CSV, EVENTS, JSON_LINES, jsonLine, serverEvent } from "./stream.js";

const text = z.string().optional();
/** A query has only text, so milliseconds since 1970 arrive as digits. */
const moment = z
  .string()
  .transform((given) => (/^\d{10,}$/.test(given) ? Number(given) : given))
  .describe('An ISO 8601 time, milliseconds since 1970, or an age such as "1h".');

export const filter = {
  key: z.string().transform(parseKey).optional().describe("Only this key, as the log spells it."),
  prefix: text.describe("Only keys that begin with this."),
  action: text.describe('Only this action ("once.claim") or feature ("once").'),
  outcome: text,
  since: moment.optional(),
};
const range = { ...filter, until: moment.optional(), newestFirst: field.queryFlag, limit: field.queryLimit };
const after = text.describe("Go on after the page that had this cursor.");

export const event = z.object({
  id: z.string(),
  time: field.time,
  action: z.string(),
  key: z.string(),
  outcome: z.string(),
  fence: field.fence.optional(),
  attempt: z.int().optional(),
  count: z.int().optional(),
  who: text,
  link: text,
  detail: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).optional(),
});

const page = z.object({
  events: z.array(event),
  cursor: z.string(),
  gap: z.object({ missed: z.int().optional() }).optional().describe("Events before this page were lost unread."),
});

export function auditEndpoints(api: Endpoints): void {
  api.stream("/v1/audit", {
    summary: "Read audit events, one a line",
    input: range,
    output: event,
    format: JSON_LINES,
    async *run(guard, options, signal) {
      for await (const events of guard.audit.batches({ ...options, signal })) yield events.map(jsonLine).join("");
    },
  });

  api.stream("/v1/audit/csv", {
    summary: "Download audit events as CSV that a spreadsheet can open safely",
    input: range,
    output: z.string(),
    format: CSV,
    async *run(guard, options, signal) {
      // The header waits for the first events, so that a bad filter can still be refused.
      let header = CSV_HEADER;
      for await (const events of guard.audit.batches({ ...options, signal })) {
        yield header + csvRows(events);
        header = "";
      }
      yield header;
    },
  });

  api.stream("/v1/audit/pages", {
    summary: "Read audit events a page a line, each with a cursor to go on from; `limit` ends it after a whole page",
    input: { ...range, after },
    output: page,
    format: JSON_LINES,
    async *run(guard, { limit = Infinity, ...options }, signal) {
      for await (const each of guard.audit.pages({ ...options, signal })) {
        yield jsonLine(each);
        limit -= each.events.length;
        if (limit <= 0) return;
      }
    },
  });

  api.stream("/v1/audit/live", {
    summary: "Follow the audit log as server-sent events named `page`; Last-Event-ID resumes it",
    input: { ...filter, after },
    output: page,
    format: EVENTS,
    async *run(guard, input, signal, { headers }) {
      const resumed = headers["last-event-id"] as string | undefined;
      const options: AuditOptions = { ...input, after: resumed || input.after, follow: true, signal };
      let isFirst = true;
      for await (const each of guard.audit.pages(options)) {
        if (isFirst || each.events.length > 0 || each.gap) yield serverEvent("page", each, each.cursor);
        isFirst = false;
      }
    },
  });

  api.read("/v1/audit/totals", {
    summary: "Count runs, stopped duplicates and failures over time",
    input: { since: moment, until: moment.optional(), points: field.queryNumber },
    output: z.object({
      points: z.array(z.object({ time: field.time, ran: z.int(), stopped: z.int(), failed: z.int() })),
    }),
    run: async (guard, options) => ({ points: await guard.audit.totals(options) }),
  });
}
