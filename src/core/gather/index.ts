import { consume } from "../delivery/consumer.js";
import { deliveriesOf } from "../delivery/deliveries.js";
import { DeliveryQueue } from "../delivery/queue.js";
import { consumeRules } from "../delivery/rules.js";
import { keyText } from "../key.js";
import { forLatest } from "../latest.js";
import { newToken } from "../lease/token.js";
import { optionsReader } from "../options.js";
import type { Session } from "../session.js";
import { inlineOf } from "./inline.js";
import type { Gather } from "./types.js";
import { addValue, keepRule, readBatch, repeatWindow, timingOf, timingRules } from "./values.js";

const readAdd = optionsReader("add", { keep: keepRule }, ["id"]);
const readConsume = optionsReader("consume", { ...consumeRules, ...timingRules });

export function createGather(session: Session): <T = unknown>(name: string) => Gather<T> {
  const gatherFor = forLatest((name: string) => gatherOf(new DeliveryQueue(session, "gather", name)));
  return <T>(name: string) => gatherFor(name) as Gather<T>;
}

function gatherOf(queue: DeliveryQueue): Gather {
  const paramsFor = forLatest((keep: number) => queue.startParams("add", { gathers: true, keep }));
  return {
    ...deliveriesOf(queue, readBatch),
    ...inlineOf(queue),

    async add(key, value, options) {
      const { keep } = readAdd(options);
      const id = options?.id;
      const params = paramsFor(id === undefined ? repeatWindow(queue) : keep);
      const { outcome } = await addValue(queue, params, newToken(), { key: keyText(key), value, id });
      return { status: outcome === "added" ? "added" : "duplicate" };
    },

    async consume(handler, options) {
      const settings = readConsume(options);
      return consume(queue, handler, { read: readBatch, settings, fields: timingOf(settings) });
    },
  };
}
