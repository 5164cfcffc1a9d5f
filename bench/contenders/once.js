import { closedLoop, drive } from "../harness/load.js";
import { memberFor, openPool } from "../harness/pool.js";
import { guardOn, keyOf, nodeRedis, resultOf } from "./clients.js";

/** `open(poolSize)` gives, for each connection, (key, work) => the result, whether it ran or was replayed. */
export function works(open) {
  async function prepare({ bytes = 200, stem, firstKey = 0, poolSize }) {
    const [pool, result] = [await open(poolSize), resultOf(bytes)];
    const tally = { runs: 0 };
    const work = async () => {
      tally.runs++;
      return result;
    };
    return { tally, call: (index, lane) => memberFor(lane, pool)(keyOf(index + firstKey, stem), work) };
  }
  const expectRuns = ({ runs }, expected) => {
    if (runs !== expected) throw new Error(`The work ran ${runs} times, not ${expected}.`);
  };

  return {
    async fresh(parameters) {
      const { tally, call } = await prepare(parameters);
      return async () => {
        const result = await drive(call, parameters);
        expectRuns(tally, result.operations);
        return result;
      };
    },
    async duplicate(parameters) {
      const { tally, call } = await prepare(parameters);
      const count = parameters.bytes > 10_000 ? 64 : 4096;
      await closedLoop(call, { inFlight: 64, count });
      return async () => {
        const result = await closedLoop((index, lane) => call(index % count, lane), parameters);
        expectRuns(tally, count);
        return result;
      };
    },
  };
}

export const contenders = {
  async onceguard(place) {
    const ready = await guardOn(place);
    return works(async () => [(await ready()).once]);
  },

  async "@node-idempotency/core"({ url }) {
    const { Idempotency } = await import("@node-idempotency/core");
    const { RedisStorageAdapter } = await import("@node-idempotency/storage-adapter-redis");
    async function open() {
      const storage = new RedisStorageAdapter({ url });
      await storage.connect();
      const idempotency = new Idempotency(storage, { keyMaxLength: 2048 });
      return async (key, work) => {
        const request = { headers: { "idempotency-key": key }, path: "/", method: "POST" };
        const replayed = await idempotency.onRequest(request);
        if (replayed) return replayed.body;
        const body = await work();
        await idempotency.onResponse(request, { body });
        return body;
      };
    }
    return works(await openPool(open));
  },

  async Powertools({ url }) {
    const { IdempotencyConfig, makeIdempotent } = await import("@aws-lambda-powertools/idempotency");
    const { CachePersistenceLayer } = await import("@aws-lambda-powertools/idempotency/cache");
    const config = new IdempotencyConfig({ lambdaContext: { getRemainingTimeInMillis: () => 30_000 } });
    async function open() {
      const persistenceStore = new CachePersistenceLayer({ client: await nodeRedis(url) });
      return makeIdempotent((_key, work) => work(), { persistenceStore, config, keyPrefix: "p" });
    }
    return works(await openPool(open));
  },
};
