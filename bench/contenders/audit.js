// Reading a log of `count` events from end to end, or only those of one key.
import { Redis } from "ioredis";
import { closedLoop } from "../harness/load.js";
import { freshGuards, keyOf } from "./clients.js";

/** Repeats `read`, checks how many events it gave, and counts the events of the log that it went through. */
async function repeat(read, { count, seconds, oneKey }) {
  const check = async () => {
    if ((await read()) !== (oneKey ? 1 : count)) throw new Error("The wrong number of events was read.");
  };
  const { operations } = await closedLoop(check, { inFlight: 1, seconds });
  return { operations: operations * count };
}

export const contenders = {
  onceguard(place) {
    const fresh = freshGuards(place);
    return {
      async read(parameters) {
        const { count, stem, inFlight, oneKey } = parameters;
        const guard = await fresh();
        await closedLoop((index) => guard.lock.claim(keyOf(index, stem)), { inFlight, count });
        const read = async () => {
          let seen = 0;
          for await (const _ of guard.audit.read(oneKey ? { key: keyOf(0, stem) } : {})) seen++;
          return seen;
        };
        return () => repeat(read, parameters);
      },
    };
  },

  "XRANGE of JSON entries"({ url }) {
    const redis = new Redis(url);
    const stream = `log${process.pid}`;
    return {
      async read(parameters) {
        const { count, stem, oneKey } = parameters;
        const pipeline = redis.pipeline();
        for (let index = 0; index < count; index++) {
          const event = { action: "lock.claim", key: keyOf(index, stem), outcome: "claimed", fence: 1.7e15 + index };
          pipeline.xadd(stream, "*", "event", JSON.stringify({ ...event, time: new Date(), who: "host:4711" }));
        }
        await pipeline.exec();
        const wanted = keyOf(0, stem);
        const read = async () => {
          for (let seen = 0, from = "-"; ; ) {
            const entries = await redis.xrange(stream, from, "+", "COUNT", 1000);
            for (const [, [, text]] of entries) if (JSON.parse(text).key === wanted || !oneKey) seen++;
            if (entries.length < 1000) return seen;
            from = `(${entries.at(-1)[0]}`;
          }
        };
        return () => repeat(read, parameters);
      },
    };
  },
};
