import { percentile } from "../harness/load.js";
import { sharesOf } from "../harness/pool.js";
import { freshGuards, keyOf } from "./clients.js";

/** Collects how late each of the next `count` runs starts. Runs that were due while setting up do not count. */
function latenessMeter(count) {
  const samples = [];
  let from = Number.POSITIVE_INFINITY;
  let onFull;
  return {
    started(dueAt) {
      if (dueAt >= from && samples.push(performance.timeOrigin + performance.now() - dueAt) === count) onFull();
    },
    async measure(close) {
      from = Date.now();
      await new Promise((resolve) => {
        onFull = resolve;
      });
      const elapsed = (Date.now() - from) / 1000;
      await close();
      return { operations: count, elapsed, "p99 lateness ms": percentile(samples.slice(0, count), 0.99) };
    },
  };
}

const names = ({ count, stem, firstKey }) => Array.from({ length: count }, (_, index) => keyOf(firstKey + index, stem));

export const contenders = {
  onceguard(place) {
    const fresh = freshGuards(place);
    return {
      async tick(parameters) {
        const { count, samples = count, every, together } = parameters;
        const timing = together ? { cron: `*/${every / 1000} * * * * *` } : { every: `${every}ms` };
        const guard = await fresh();
        const meter = latenessMeter(samples);
        const work = ({ tick }) => meter.started(tick.getTime());
        await Promise.all(names(parameters).map((name) => guard.schedule(name, timing, work)));
        return () => meter.measure(() => guard.close());
      },
    };
  },

  async "BullMQ job schedulers"({ url }) {
    const { Queue, Worker } = await import("bullmq");
    const { hostname: host, port } = new URL(url);
    const connection = { host, port: Number(port) };
    return {
      async tick(parameters) {
        const { count, samples = count, every, together, concurrency, firstKey, poolSize } = parameters;
        const meter = latenessMeter(samples);
        const queue = new Queue(`bench${firstKey}`, { connection, defaultJobOptions: { removeOnComplete: true } });
        // A scheduler's job has the id "repeat:NAME:DUE".
        const work = async ({ id }) => meter.started(Number(id.split(":")[2]));
        const workers = sharesOf(concurrency, poolSize).map(
          (share) => new Worker(queue.name, work, { connection, concurrency: share }),
        );
        const startDate = Date.now() + 2000;
        const add = (name) => queue.upsertJobScheduler(name, { every, ...(together && { startDate }) });
        // One at a time, as a loop over a table would, which also spreads their phases the most.
        if (together) await Promise.all(names(parameters).map(add));
        else for (const name of names(parameters)) await add(name);
        return () => meter.measure(() => Promise.all([...workers, queue].map((each) => each.close())));
      },
    };
  },
};
