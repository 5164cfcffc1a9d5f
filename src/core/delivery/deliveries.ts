import { ownersResult, readRenew, renewed } from "../lease/by-hand.js";
import type { Renewed, RenewOptions } from "../lease/types.js";
import { duration, flag, optional, optionsReader, text } from "../options.js";
import { deadLettersOf } from "./dead-letters.js";
import { type JobReader, readJobToken } from "./job.js";
import { CONSUME, RENEW } from "./programs.js";
import type { DeliveryQueue } from "./queue.js";
import { releasePayload } from "./rules.js";
import type { Deliveries, ReleaseOptions } from "./types.js";

const readRelease = optionsReader("release", {
  error: text("Released by hand.", { max: Number.POSITIVE_INFINITY }),
  retryAfter: optional(duration()),
  deadLetter: flag(),
});

/** The operations by hand and the operator's view, which a list, a gather and a route share. */
export function deliveriesOf<Content>(queue: DeliveryQueue, read: JobReader<Content>): Deliveries<Content> {
  async function end(verb: string, takeToken: string, id: string, payload: string): Promise<string> {
    const params = queue.fixedParams(verb, { byHand: true });
    const result = await queue.run(CONSUME, { key: await queue.auditKeyOf(id), params, token: takeToken, payload });
    return ownersResult(result, queue.leaseField(id)).outcome;
  }

  return {
    name: queue.name,
    deadLetters: deadLettersOf(queue, read),
    depth: () => queue.depth(),

    async renew(token: string, options?: RenewOptions): Promise<Renewed> {
      const [takeToken, id] = readJobToken(token);
      const { lease, progress } = readRenew(options);
      const field = queue.leaseField(id);
      const operation = { key: field, params: queue.params("renew", { lease }), token: takeToken, payload: progress };
      return renewed(await queue.run(RENEW, operation), field);
    },

    async complete(token: string) {
      const [takeToken, id] = readJobToken(token);
      await end("complete", takeToken, id, JSON.stringify([queue.leaseField(id)]));
      return { status: "completed" };
    },

    async release(token: string, options?: ReleaseOptions) {
      const [takeToken, id] = readJobToken(token);
      const outcome = await end("release", takeToken, id, releasePayload(id, readRelease(options)));
      return { status: outcome === "dead" ? "dead" : "failed" };
    },
  };
}
