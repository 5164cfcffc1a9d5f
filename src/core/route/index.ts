import { add } from "../delivery/add.js";
import { consume } from "../delivery/consumer.js";
import { deliveriesOf } from "../delivery/deliveries.js";
import { DeliveryQueue } from "../delivery/queue.js";
import { consumeRules } from "../delivery/rules.js";
import type { ConsumeOptions } from "../delivery/types.js";
import { OnceguardError } from "../errors.js";
import { forLatest } from "../latest.js";
import { newToken } from "../lease/token.js";
import { duration, integer, optionsReader, type Settings } from "../options.js";
import type { Session } from "../session.js";
import { encodeEvent, readDelivery } from "./event.js";
import type { AcceptOptions, Route } from "./types.js";

const acceptRules = { keep: duration("30d", { min: 1 }), maxBacklog: integer(1_000_000) };
const readConsume = optionsReader("consume", { ...consumeRules, retryFor: duration("1d") });

/** Throws what `accept` and `consume` would for these options, without a connection. */
export function checkRouteOptions(accept: AcceptOptions, consume: ConsumeOptions): void {
  optionsReader("accept", acceptRules)(accept);
  readConsume(consume);
}

export function createRoute(session: Session): (name: string) => Route {
  return (name) => {
    const queue = new DeliveryQueue(session, "route", name);
    // One for each route, since a reader is quick only while its options stay the same.
    const readAccept = optionsReader("accept", acceptRules);
    const paramsFor = forLatest((settings: Settings<typeof acceptRules>) =>
      queue.startParams("add", { action: "route.accept", ...settings }),
    );

    return {
      ...deliveriesOf(queue, readDelivery),

      async accept(event, options) {
        const settings = readAccept(options);
        const { outcome, detail } = await add(queue, paramsFor(settings), newToken(), encodeEvent(event));
        if (outcome !== "refused")
          return { status: outcome === "added" ? "accepted" : "duplicate", id: String(detail) };
        const message = `Route ${name} has ${settings.maxBacklog} unfinished deliveries, which is its limit. Is its target down?`;
        throw new OnceguardError("BACKLOG_FULL", message);
      },

      consume: async (handler, options) =>
        consume(queue, handler, { read: readDelivery, settings: readConsume(options) }),
    };
  };
}
