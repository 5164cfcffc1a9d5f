// What lists, gathers and routes share: ending a delivery by hand, depths and dead letters.
import { z } from "zod";
import type { DeadLetter, RouteDelivery } from "../../core/index.js";
import { viewOf } from "../gateway/envelope.js";
import { MB } from "./answers.js";
import type { Endpoints } from "./endpoints.js";
import * as field from "./fields.js";
import { renewal } from "./owner.js";

const { name, token, time, status, duration } = field;
const kind = z.enum(["list", "gather", "route"]);
const depth = z.object({ waiting: z.int(), inFlight: z.int(), retrying: z.int(), dead: z.int() });
const texts = z.record(z.string(), z.string());

export const leased = { token, attempt: z.int(), fence: field.fence };
export const retries = {
  lease: field.lease,
  maxAttempts: z.int().optional().describe("Then it is a dead letter."),
  retryFor: duration("How long to keep trying after the first failure."),
  backoff: duration("The wait after the first failure, which doubles with each one."),
  maxBackoff: duration("The longest such wait."),
};

const letter = z.object({
  id: z.string(),
  error: z.string(),
  attempts: z.int(),
  failedAt: time,
  value: z.string().optional().describe("Of a list."),
  base64: z.string().optional().describe("Of a list: the exact bytes of a value that is not UTF-8."),
  key: field.key.optional(),
  values: z.array(z.unknown()).optional().describe("Of a gather."),
  eventId: z.string().optional().describe("Of a route: its key in the audit log."),
  acceptedAt: time.optional(),
  request: z
    .object({ method: z.string(), query: texts, headers: texts, body: z.string(), bodyBytes: z.int() })
    .optional()
    .describe("Of a route: the first 16 KiB of the body, and no header or parameter that could be a secret."),
});

export function settleEndpoints(api: Endpoints, feature: "list" | "gather"): void {
  api.call(
    `/v1/${feature}/renew`,
    renewal({ name }, (guard, { name, token, ...options }) => guard[feature](name).renew(token, options)),
  );

  api.call(`/v1/${feature}/complete`, {
    summary: "Acknowledge a delivery",
    input: { name, token },
    output: status("completed"),
    run: (guard, { name, token }) => guard[feature](name).complete(token),
  });

  api.call(`/v1/${feature}/release`, {
    summary: "Fail a delivery, so that it is tried again or becomes a dead letter",
    input: {
      name,
      token,
      error: z.string().optional().describe("Why it failed."),
      retryAfter: duration("Wait this long in place of the back-off."),
      deadLetter: z.boolean().optional().describe("Another attempt would not help."),
    },
    output: status("failed", "dead"),
    run: (guard, { name, token, ...options }) => guard[feature](name).release(token, options),
  });
}

export function queueEndpoints(api: Endpoints): void {
  api.read("/v1/queues", {
    summary: "List the namespace's lists, gathers and routes with their depths",
    input: {},
    output: z.object({ queues: z.array(depth.extend({ kind, name })) }),
    run: async (guard) => ({ queues: await guard.queues() }),
  });

  api.read("/v1/routes", {
    summary: "List the gateway routes of this service's configuration",
    input: {},
    output: z.object({
      routes: z.array(
        depth.extend({
          name,
          sender: z.string().optional(),
          signed: z.boolean(),
          ordered: z.boolean(),
          target: z.string().describe("Only its origin, since a webhook's path is often its password."),
        }),
      ),
    }),
    async run(guard) {
      const routes = Object.entries(api.context.config.routes).map(async ([name, route]) => ({
        name,
        sender: route.preset,
        signed: route.proof !== undefined,
        ordered: route.order !== undefined,
        target: route.forward.origin,
        ...(await guard.route(name).depth()),
      }));
      return { routes: await Promise.all(routes) };
    },
  });

  api.read("/v1/dead-letters", {
    summary: "Read a page of dead letters, oldest first",
    input: { kind, name, limit: field.queryNumber, after: z.string().optional().describe("The last page's cursor.") },
    output: z.object({
      letters: z.array(letter),
      cursor: z.string().optional().describe("Present if more follow."),
      asOf: z.string().describe("Stands for the letters that are dead now, on any page."),
      total: z.int().describe("How many those are."),
    }),
    // A page ends with the letter that takes it past 4 MiB.
    large: { expected: () => 8 * MB, changedNothing: () => true },
    async run(guard, { kind, name, ...options }) {
      const [page, { dead }] = await Promise.all([
        guard[kind](name).deadLetters.list(options),
        guard[kind](name).depth(),
      ]);
      const letters =
        kind === "route" ? (page.letters as DeadLetter<RouteDelivery>[]).map(withoutSecrets) : page.letters;
      return { ...page, letters, total: dead };
    },
  });

  for (const [action, summary] of [
    ["requeue", "Replay dead letters: put them at the back of their queue"],
    ["discard", "Delete dead letters for good"],
  ] as const) {
    api.call(`/v1/dead-letters/${action}`, {
      summary,
      input: {
        kind,
        name,
        ids: z.union([z.array(z.string()), z.literal("all")], { error: 'must be a list, or "all"' }),
        asOf: z.string().optional().describe('With "all", that of the page you saw. Later letters are left alone.'),
      },
      output: z.object({ count: z.int() }),
      run: (guard, { kind, name, ids, asOf }) => guard[kind](name).deadLetters[action](ids, { asOf }),
    });
  }
}

function withoutSecrets(stored: DeadLetter<RouteDelivery>): z.output<typeof letter> {
  const { head: _head, body: _body, ...rest } = stored;
  return { ...rest, request: viewOf(stored) };
}
