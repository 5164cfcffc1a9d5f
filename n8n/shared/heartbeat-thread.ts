// The other end of heartbeat.ts.
import { type MessagePort, parentPort } from "node:worker_threads";
import { TicketKeeper } from "../../src/core/index.js";
import { type RedisSettings, withBorrowed } from "./guards.js";
import type { Order, Report } from "./heartbeat.js";

const port = parentPort as MessagePort;
const keepers = new Map<number, TicketKeeper>();

function openKeeper(beat: number, redis: RedisSettings): TicketKeeper {
  const keeper = new TicketKeeper(
    (use) => withBorrowed(redis, use),
    (lost, loss) => port.postMessage({ beat, lost, loss } satisfies Report),
  );
  keepers.set(beat, keeper);
  return keeper;
}

port.on("message", (order: Order) => {
  if (order.do === "keep") {
    const keeper = keepers.get(order.beat) ?? openKeeper(order.beat, order.redis);
    const age = (process.uptime() - order.uptime) * 1000;
    for (const ticket of order.tickets) keeper.keep(ticket, age);
  } else if (order.do === "drop") {
    keepers.get(order.beat)?.drop(order.token);
  } else {
    keepers.get(order.beat)?.stop();
    keepers.delete(order.beat);
  }
});
