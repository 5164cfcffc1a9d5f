import { compare } from "../harness/compare.js";
import { withRedis } from "../harness/redis.js";

const module = new URL("../contenders/once.js", import.meta.url);
const atEachLoad = (label, work, targets) =>
  Object.entries(targets).map(([load, target]) => ({
    label: `${label}, ${load} in flight`,
    work,
    inFlight: +load,
    target,
  }));

export default () =>
  withRedis((redis) =>
    compare({
      title: "once, 200-byte result",
      redis,
      module,
      cases: [
        ...atEachLoad("new key", "fresh", { 1: 0.85, 16: 1.1, 64: 2, 512: 3 }),
        ...atEachLoad("duplicate", "duplicate", { 1: 1.5, 16: 2, 64: 3, 512: 4 }),
      ],
    }),
  );
