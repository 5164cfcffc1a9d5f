import * as lock from "../contenders/lock.js";
import * as once from "../contenders/once.js";
import { compare } from "../harness/compare.js";
import { withRedis } from "../harness/redis.js";

const module = new URL("../contenders/floor.js", import.meta.url);
const features = { once: [once, "fresh"], lock: [lock, "free"] };

export default () =>
  withRedis(async (redis) => {
    for (const [name, [{ contenders }, work]] of Object.entries(features)) {
      await compare({
        title: `${name}, with bare scripts in our place`,
        redis,
        module,
        names: Object.keys(contenders),
        cases: [1, 16, 64, 512].map((inFlight) => ({ label: `${inFlight} in flight`, work, inFlight })),
      });
    }
  });
