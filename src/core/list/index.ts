import { consume } from "../delivery/consumer.js";
import { deliveriesOf } from "../delivery/deliveries.js";
import { register } from "../delivery/overview.js";
import { DeliveryQueue } from "../delivery/queue.js";
import { consumeRules } from "../delivery/rules.js";
import type { Consumer, Handler } from "../delivery/types.js";
import { forLatest } from "../latest.js";
import { choice, integer, optionsReader } from "../options.js";
import type { Session } from "../session.js";
import { pushConfirmed } from "./confirm.js";
import { peek, pop, sideRule } from "./pop.js";
import { withinShare } from "./share.js";
import { takerOf } from "./take.js";
import { readLetter, readValue, siftText } from "./text.js";
import type { List, ListConsumeOptions } from "./types.js";
import { ListWatcher } from "./watcher.js";

const readConsume = optionsReader("consume", {
  ...consumeRules,
  concurrency: integer(1, { max: 10_000 }),
  side: sideRule,
  prefetch: integer(256, { min: 0, max: 512 }),
  delivery: choice("at-least-once", "at-most-once"),
});

export function createList(session: Session): (name: string) => List {
  return forLatest((name: string) => {
    const queue = new DeliveryQueue(session, "list", name);
    return {
      ...deliveriesOf(queue, readLetter),
      push(values, options) {
        // The caller may reuse its array while the push waits.
        const own = Array.isArray(values) ? values.slice() : values;
        const pushing = withinShare(queue, own, () => pushConfirmed(queue.engine, name, own, options));
        return queue.engine.connection.seeThrough(pushing);
      },
      pop: (options) => pop(queue, options),
      peek: (options) => peek(queue, options),
      take: takerOf(queue),
      consume: (handler, options) => consumeList(queue, handler, options),
    };
  });
}

async function consumeList(
  queue: DeliveryQueue,
  handler: Handler<string>,
  options?: ListConsumeOptions,
): Promise<Consumer> {
  const settings = readConsume(options);
  const { side, delivery } = settings;
  await register(queue);
  const atMostOnce = delivery === "at-most-once";
  return consume(queue, handler, {
    read: readValue,
    sift: siftText,
    settings,
    fields: { side },
    watcher: side === "right" ? new ListWatcher(queue) : undefined,
    atMostOnce,
    // A crash costs the values leased ahead an attempt, which must not be their only one.
    prefetch: atMostOnce || settings.maxAttempts === 1 ? 0 : settings.prefetch,
  });
}
