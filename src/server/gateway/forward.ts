// The target's side of the gateway: one attempt at one delivery. When to try, and how often, is the core's business.
import { type Consumer, fingerprintOf, messageOf } from "../../core/index.js";
import type { RouteConfig } from "../config/route.js";
import type { Context } from "../context.js";
import { Target, TargetFailure } from "../target.js";
import { requestOf } from "./envelope.js";

/** For a route with no `timeout`. Nobody has then said how long a run may take, so one that is past this may be alive. */
const LONGEST_WAIT = 15 * 60_000;

export function startForwarding(name: string, config: RouteConfig, context: Context): Promise<Consumer> {
  const { guard, metrics, log } = context;
  const { proof, secrets } = config;
  const target = new Target(config.forward, config.timeout ?? LONGEST_WAIT);

  return guard.route(name).consume(async (delivery, { attempt, signal }) => {
    const request = requestOf(delivery);
    const headers = {
      "idempotency-key": fingerprintOf([guard.namespace, name, delivery.id, delivery.acceptedAt]),
      ...request.headers,
      ...proof?.renew?.(request, secrets[0] as string),
      ...config.headers,
      "onceguard-delivery": delivery.id,
      "onceguard-attempt": attempt,
    };
    const about = { route: name, event: delivery.eventId, delivery: delivery.id, attempt };
    const timed = metrics.forwards.startTimer({ route: name });
    try {
      await target.send({ method: request.method, query: request.query, headers, body: request.body, signal });
    } catch (error) {
      timed({ outcome: "failed" });
      log.warn(about, messageOf(error));
      const mayBeRunning = error instanceof TargetFailure && error.isTimeout && error.outcomeUnknown;
      throw mayBeRunning && config.timeout === undefined ? Object.assign(error, { deadLetter: true }) : error;
    }
    timed({ outcome: "delivered" });
    log.debug(about, "Delivered.");
  }, config.consume);
}
