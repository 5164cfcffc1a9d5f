import { setTimeout as sleep } from "node:timers/promises";
import { closedLoop, drive, percentile } from "../harness/load.js";
import { guardOn, keyOf, nodeRedis } from "./clients.js";

/** `open(waits)` gives (key, work) => a promise that the work ran under the lock. Peers that wait poll every 1 ms. */
function works(open) {
  return {
    async free(parameters) {
      const { stem, firstKey = 0 } = parameters;
      const lock = await open(false);
      let runs = 0;
      const work = async () => void runs++;
      return async () => {
        const result = await drive((index) => lock(keyOf(index + firstKey, stem), work), parameters);
        if (runs !== result.operations) throw new Error(`${result.operations} calls ran the work ${runs} times.`);
        return result;
      };
    },
    async contended(parameters) {
      const lock = await open(true);
      const waits = [];
      const call = () => {
        const askedAt = performance.now();
        return lock("contended", () => {
          waits.push(performance.now() - askedAt);
          return sleep(1);
        });
      };
      return async () => ({ ...(await closedLoop(call, parameters)), "p99 wait ms": percentile(waits, 0.99) });
    },
  };
}

const semaphore =
  (enableAutoPipelining) =>
  async ({ url }) => {
    const [{ Mutex }, { Redis }] = [await import("redis-semaphore"), await import("ioredis")];
    const client = new Redis(url, { enableAutoPipelining });
    const options = { lockTimeout: 30_000, acquireTimeout: 60_000, retryInterval: 1, refreshInterval: 0 };
    return works(() => async (key, work) => {
      const mutex = new Mutex(client, key, options);
      await mutex.acquire();
      await work();
      await mutex.release();
    });
  };

export const contenders = {
  async onceguard({ url }) {
    const ready = await guardOn(url);
    return works(async (waits) => {
      const { lock } = await ready();
      return waits ? (key, work) => lock(key, work, { wait: "1m" }) : lock;
    });
  },

  async "redlock-universal"({ url }) {
    const { createLock, NodeRedisAdapter } = await import("redlock-universal");
    const adapter = new NodeRedisAdapter(await nodeRedis(url), { timeout: 60_000 });
    return works(() => async (key, work) => {
      const lock = createLock({ adapter, key, ttl: 30_000, retryAttempts: 60_000, retryDelay: 1, performance: "lean" });
      const handle = await lock.acquire();
      await work();
      await lock.release(handle);
    });
  },

  "redis-semaphore": semaphore(false),
  "redis-semaphore, autopipelined": semaphore(true),
};
