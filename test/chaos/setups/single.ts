import { startRedis } from "../../support/redis.js";
import { restart, someWhile, spanOf } from "../faults.js";
import { DURABLE, frozenDuring, onPrimaries, type Setup } from "./servers.js";

export async function single(): Promise<Setup> {
  const redis = await startRedis(DURABLE);
  return {
    url: redis.url,
    ports: [redis.port],
    stop: redis.stop,
    faults: {
      ...onPrimaries(async () => [redis]),
      async "Redis killed"(_, random) {
        await redis.kill();
        const outage = await spanOf(someWhile(random));
        await restart(redis);
        return { outage };
      },
      /** Afterwards it works through requests that their senders have given up and sent again. */
      "Redis frozen": (_, random) => frozenDuring(redis, () => someWhile(random)),
    },
  };
}
