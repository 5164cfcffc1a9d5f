import { compare } from "../harness/compare.js";
import { withRedis } from "../harness/redis.js";

const module = new URL("../contenders/lock.js", import.meta.url);
const targets = { 1: 0.85, 16: 1.1, 64: 2, 512: 3 };

export default () =>
  withRedis((redis) =>
    compare({
      title: "lock and release",
      redis,
      module,
      cases: [
        ...Object.entries(targets).map(([load, target]) => ({
          label: `${load} in flight`,
          work: "free",
          inFlight: +load,
          target,
        })),
        { label: "16 on one key, 1 ms hold", work: "contended", inFlight: 16, lowest: "p99 wait ms", target: 5 },
      ],
    }),
  );
