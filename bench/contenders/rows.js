import { connectWith } from "../harness/builds.js";
import { drive } from "../harness/load.js";
import { memberFor, openPool } from "../harness/pool.js";

const PER_COMMAND = 100;

/** Through a Buffer, so that each string is flat, as one that was read from anywhere is. */
function valuesOf({ rows, bytes, letter = " " }) {
  const length = bytes / Buffer.byteLength(letter);
  return Array.from({ length: rows }, (_, index) => Buffer.from(String(index).padEnd(length, letter)).toString());
}

/**
 * `poolOf(size)` gives, for each connection, { push, pop, publish, listen }. The first three resolve to the number of
 * rows they moved, and `listen` to the way to stop. One call keeps to one connection, since its rows are in order.
 */
function works(poolOf) {
  /** A turn moves a fixed amount rather than running for a time, since a list must be filled before it is popped. */
  function repeat(call, { rows, bytes, most, inFlight = 1, rate, seconds, poolSize }) {
    const pool = poolOf(poolSize);
    const count = Math.max(Math.round(Math.min(most, 40e6 / bytes) / rows), 1);
    return async () => {
      let moved = 0;
      const add = (rowCount) => {
        moved += rowCount;
      };
      const result = await drive(
        (_, lane) => call(memberFor(lane, pool)).then(add),
        rate ? { rate, seconds } : { inFlight, count },
      );
      if (moved !== result.operations * rows) throw new Error(`${moved} of ${result.operations * rows} rows moved.`);
      return { ...result, operations: moved };
    };
  }

  return {
    push(parameters) {
      const values = valuesOf(parameters);
      return repeat(({ push }) => push(values), { most: 300_000, ...parameters });
    },
    async pop(parameters) {
      const [values, plan] = [valuesOf(parameters), { most: 300_000, ...parameters }];
      await repeat(({ push }) => push(values), { ...plan, inFlight: 64 })();
      return repeat(({ pop }) => pop(values.length), plan);
    },
    publish(parameters) {
      const values = valuesOf(parameters);
      return repeat(({ publish }) => publish(values), { most: 50_000, ...parameters });
    },
    /** Publishes, and waits each time until all of it has been heard. */
    async listen(parameters) {
      const values = valuesOf(parameters);
      let [heard, allHeard] = [0, undefined];
      const [{ listen }] = poolOf(1);
      const stop = await listen(() => ++heard % values.length === 0 && allHeard(values.length));
      const roundTrip = ({ publish }) =>
        new Promise((resolve, reject) => {
          allHeard = resolve;
          publish(values).catch(reject);
        });
      const timed = repeat(roundTrip, { most: 30_000, ...parameters });
      return () => timed().finally(stop);
    },
  };
}

/** Pipelines of `depth` commands, one after another. A lone command goes without. */
function pipelinesOn(client, depth) {
  async function run(commands, add) {
    if (commands === 1) return [await add(client, 0)];
    const replies = [];
    for (let next = 0; next < commands; ) {
      const pipeline = client.pipeline();
      for (const end = Math.min(next + depth, commands); next < end; next++) add(pipeline, next);
      for (const [error, reply] of await pipeline.exec()) {
        if (error) throw error;
        replies.push(reply);
      }
    }
    return replies;
  }
  const commandsFor = (rows) => Math.ceil(rows / PER_COMMAND);
  return {
    async push(values) {
      const batch = (index) => values.slice(index * PER_COMMAND, (index + 1) * PER_COMMAND);
      await run(commandsFor(values.length), (to, index) => to.lpush("rows", batch(index)));
      return values.length;
    },
    pop: async (count) =>
      [].concat(...(await run(commandsFor(count), (to) => to.rpop("rows", Math.min(count, PER_COMMAND))))).length,
    publish: async (values) => (await run(values.length, (to, index) => to.publish("rows", values[index]))).length,
    async listen(handler) {
      const subscriber = client.duplicate().on("message", (_, message) => handler(message));
      await subscriber.subscribe("rows");
      return () => subscriber.disconnect();
    },
  };
}

const pipelined =
  (depth, options) =>
  async ({ url }) => {
    const { Redis } = await import("ioredis");
    return works(await openPool(() => pipelinesOn(new Redis(url, { protocol: 2, ...options }), depth)));
  };

export const contenders = {
  async onceguard({ url, build }) {
    const guard = await connectWith(build, url);
    const [list, channel] = [guard.list("rows"), guard.channel("rows")];
    const successes = (rows) => rows.reduce((count, row) => count + Number(row.isSuccess), 0);
    const calls = {
      push: async (values) => successes(await list.push(values)),
      pop: async (max) => (await list.pop({ max })).length,
      publish: async (values) => successes(await channel.publish(values)),
      listen: async (handler) => (await channel.listen(handler)).stop,
    };
    return works(() => [calls]);
  },
  "ioredis, pipelines of 20": pipelined(20),
  "ioredis, pipelines of 1,000": pipelined(1000),
  "ioredis, autopipelined": pipelined(1000, { enableAutoPipelining: true }),
};
