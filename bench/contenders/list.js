import { openLoop } from "../harness/load.js";
import { memberFor, sharesOf } from "../harness/pool.js";
import { freshGuards, keyOf } from "./clients.js";

const CHUNK_BYTES = 200_000;

/** `open(name, options, handler)` gives { pushMany, stop }. The time ends when the last value is acknowledged. */
function works(open) {
  /** Also gives `handled(count)`, which resolves once that many values have reached the handler. */
  async function start({ bytes, firstKey, stem = "jobs", concurrency, prefetch, through, poolSize }) {
    const waiting = new Map();
    let count = 0;
    const handler = async (value) => {
      if (value.length === bytes) waiting.get(++count)?.();
    };
    // A pool is that many producers and consumers, which share the concurrency.
    const openShare = (share) => open(stem + firstKey, { concurrency: share, prefetch, through }, handler);
    const pool = await Promise.all(sharesOf(concurrency, poolSize).map(openShare));
    let pushes = 0;
    const pushMany = (values) => memberFor(pushes++, pool).pushMany(values);
    const handled = (goal) => count >= goal || new Promise((resolve) => waiting.set(goal, resolve));
    async function finish(pushed) {
      await handled(pushed);
      await Promise.all(pool.map(({ stop }) => stop()));
      if (count !== pushed) throw new Error(`${pushed} values were handled ${count} times.`);
      return { operations: count };
    }
    return { pushMany, handled, finish, value: Buffer.alloc(bytes, "x").toString() };
  }

  return {
    /** Each contender pushes through its bulk call, and stays two to three chunks ahead of its consumer. */
    async flow(parameters) {
      const { concurrency, bytes, seconds, ahead = concurrency * 200 } = parameters;
      const { pushMany, handled, finish, value } = await start(parameters);
      const chunk = Array(Math.ceil(Math.max(Math.min(CHUNK_BYTES / bytes, ahead), concurrency))).fill(value);
      return async () => {
        let pushed = 0;
        for (const endAt = performance.now() + seconds * 1000; performance.now() < endAt; ) {
          await pushMany(chunk);
          pushed += chunk.length;
          await handled(pushed - 2 * chunk.length);
        }
        return finish(pushed);
      };
    },

    async burst(parameters) {
      const { pushMany, finish, value } = await start(parameters);
      return () => pushMany(Array(parameters.count).fill(value)).then(() => finish(parameters.count));
    },

    /** Latency runs from the push to the handler. */
    async arrivals(parameters) {
      const { pushMany, handled, finish, value } = await start(parameters);
      return async () => {
        const result = await openLoop((index) => Promise.all([pushMany([value]), handled(index + 1)]), parameters);
        return { ...result, ...(await finish(result.operations)) };
      };
    },
  };
}

/** The three things that deliver. A gather gets each value under a key of its own, so every value is a batch. */
const deliverers = {
  async list(guard, name, options, handler) {
    const list = guard.list(name);
    const { stop } = await list.consume(handler, options);
    return { pushMany: (values) => list.push(values, { batchSize: Math.min(values.length, 10_000) }), stop };
  },
  async gather(guard, name, options, handler) {
    const gather = guard.gather(name);
    const { stop } = await gather.consume(({ values }) => handler(values[0]), { ...options, quiet: "0s" });
    let keys = 0;
    return { pushMany: (values) => Promise.all(values.map((value) => gather.add(keyOf(keys++), value))), stop };
  },
  async route(guard, name, options, handler) {
    const route = guard.route(name);
    const { stop } = await route.consume(({ body }) => handler(body), options);
    let ids = 0;
    const accept = (value) => route.accept({ ids: [keyOf(ids++)], body: Buffer.from(value) });
    return { pushMany: (values) => Promise.all(values.map(accept)), stop };
  },
};

export const contenders = {
  onceguard(place) {
    const fresh = freshGuards(place);
    return works(async (name, { through = "list", ...options }, handler) =>
      deliverers[through](await fresh(), name, options, handler),
    );
  },

  async "bee-queue"({ url }) {
    const { default: Queue } = await import("bee-queue");
    const settings = { redis: { url }, getEvents: false, sendEvents: false, storeJobs: false, removeOnSuccess: true };
    return works(async (name, { concurrency }, handler) => {
      const [producer, consumer] = [new Queue(name, { ...settings, isWorker: false }), new Queue(name, settings)];
      await Promise.all([producer.ready(), consumer.ready()]);
      consumer.process(concurrency, (job) => handler(job.data));
      return {
        pushMany: (values) => producer.saveAll(values.map((value) => producer.createJob(value))),
        stop: () => Promise.all([consumer.close(), producer.close()]),
      };
    });
  },

  async BullMQ({ url }) {
    const { Queue, Worker } = await import("bullmq");
    const connection = { url };
    const opts = { removeOnComplete: true };
    return works(async (name, { concurrency }, handler) => {
      const queue = new Queue(name, { connection });
      const worker = new Worker(name, (job) => handler(job.data), { connection, concurrency });
      await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
      return {
        pushMany: (values) => queue.addBulk(values.map((data) => ({ name: "job", data, opts }))),
        stop: () => Promise.all([worker.close(), queue.close()]),
      };
    });
  },
};
