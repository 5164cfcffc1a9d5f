import { setTimeout as sleep } from "node:timers/promises";
import { closedLoop, drive, percentile } from "../harness/load.js";
import { memberFor, openPool } from "../harness/pool.js";
import { guardOn, keyOf, nodeRedis } from "./clients.js";

/**
 * `open(poolSize, waits)` gives, for each connection, (key, work) => a promise that the work ran under the lock. Peers
 * that wait poll every 1 ms.
 */
export function works(open) {
  return {
    async free(parameters) {
      const { stem, firstKey = 0, poolSize } = parameters;
      const pool = await open(poolSize, false);
      let runs = 0;
      const work = async () => void runs++;
      const call = (index, lane) => memberFor(lane, pool)(keyOf(index + firstKey, stem), work);
      return async () => {
        const result = await drive(call, parameters);
        if (runs !== result.operations) throw new Error(`${result.operations} calls ran the work ${runs} times.`);
        return result;
      };
    },
    async contended(parameters) {
      const pool = await open(parameters.poolSize, true);
      const waits = [];
      const call = (_, lane) => {
        const askedAt = performance.now();
        return memberFor(lane, pool)("contended", () => {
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
    const options = { lockTimeout: 30_000, acquireTimeout: 60_000, retryInterval: 1, refreshInterval: 0 };
    function open() {
      const client = new Redis(url, { enableAutoPipelining });
      return async (key, work) => {
        const mutex = new Mutex(client, key, options);
        await mutex.acquire();
        await work();
        await mutex.release();
      };
    }
    return works(await openPool(open));
  };

export const contenders = {
  async onceguard(place) {
    const ready = await guardOn(place);
    return works(async (_, waits) => {
      const { lock } = await ready();
      return [waits ? (key, work) => lock(key, work, { wait: "1m" }) : lock];
    });
  },

  async "redlock-universal"({ url }) {
    const { createLock, NodeRedisAdapter } = await import("redlock-universal");
    async function open() {
      const adapter = new NodeRedisAdapter(await nodeRedis(url), { timeout: 60_000 });
      return async (key, work) => {
        const lock = createLock({
          adapter,
          key,
          ttl: 30_000,
          retryAttempts: 60_000,
          retryDelay: 1,
          performance: "lean",
        });
        const handle = await lock.acquire();
        await work();
        await lock.release(handle);
      };
    }
    return works(await openPool(open));
  },

  "redis-semaphore": semaphore(false),
  "redis-semaphore, autopipelined": semaphore(true),
};
