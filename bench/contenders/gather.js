import { closedLoop, drive, percentile } from "../harness/load.js";
import { memberFor, openPool } from "../harness/pool.js";
import { freshGuards, keyOf } from "./clients.js";

const TEXT = "x".repeat(200);
const QUIET = 5000;

/** Opens every key, then times more values for them. Nothing becomes ready meanwhile. `pool` has an add for each connection. */
async function adds(pool, { keys, bytes = 200, stem, firstKey, ...load }) {
  const text = "x".repeat(bytes);
  const add = (index, lane) => memberFor(lane, pool)(keyOf(firstKey + index, stem), text);
  await closedLoop(add, { inFlight: 512, count: keys });
  return () => drive((index, lane) => add((index * 7919) % keys, lane), load);
}

export const contenders = {
  onceguard(place) {
    const fresh = freshGuards(place);
    return {
      async add(parameters) {
        const gather = (await fresh()).gather("chat");
        await gather.consume(() => {}, { quiet: "1h" });
        return adds([(key, text) => gather.add(key, text)], parameters);
      },

      /** Lateness runs from the end of a key's quiet time to its handler. */
      async flow({ keys, inFlight }) {
        const guard = await fresh();
        const gather = guard.gather("chat");
        const late = [];
        let [handled, finish] = [0, undefined];
        const finished = new Promise((resolve) => {
          finish = resolve;
        });
        const handler = ({ values }) => {
          late.push(performance.now() - values.at(-1).at - QUIET);
          handled += values.length;
          if (handled === 3 * keys) finish();
        };
        await gather.consume(handler, { quiet: `${QUIET}ms`, concurrency: inFlight });
        const add = (index) => gather.add(keyOf(Math.floor(index / 3)), { at: performance.now(), text: TEXT });
        return async () => {
          await Promise.all([closedLoop(add, { inFlight, count: 3 * keys }), finished]);
          await guard.close();
          return { operations: late.length, "p99 late ms": percentile(late, 0.99) };
        };
      },
    };
  },

  // Its debounce keeps only a key's latest value, where a gather keeps them all.
  async "BullMQ debounce"({ url }) {
    const { Queue } = await import("bullmq");
    const delay = 3_600_000;
    const poolOf = await openPool(() => {
      const queue = new Queue("chat", { connection: { url } });
      return (id, text) =>
        queue.add("value", text, { delay, deduplication: { id, ttl: delay, extend: true, replace: true } });
    });
    return { add: (parameters) => adds(poolOf(parameters.poolSize), parameters) };
  },
};
