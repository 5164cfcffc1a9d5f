// The servers and networks that wide suites run on.
import { fork } from "node:child_process";
import { once } from "node:events";
import { withRedis } from "./redis.js";

/** Like `withRedis`, but `redis.url` and `redis.port` lead through a proxy that adds a millisecond to each round trip. */
export function withDelayedRedis(use) {
  return withRedis(async (redis) => {
    const proxy = fork(new URL("delay.js", import.meta.url), [redis.port]);
    try {
      const [port] = await once(proxy, "message");
      return await use({ ...redis, port, url: `redis://127.0.0.1:${port}` });
    } finally {
      proxy.disconnect();
    }
  });
}

/** Like `withRedis`, but each write is on disk before its reply, as on the private server. */
export const withSyncedRedis = (use) => withRedis(use, ["--appendonly", "yes", "--appendfsync", "always"]);
