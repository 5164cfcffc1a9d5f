import { compare } from "../harness/compare.js";
import { withRedis } from "../harness/redis.js";

const module = new URL("../contenders/rows.js", import.meta.url);
const sizes = [
  { rows: 1000, bytes: 200 },
  { rows: 100_000, bytes: 200 },
  { rows: 100_000, bytes: 10 },
  { rows: 2000, bytes: 10_000 },
];

export default () =>
  withRedis((redis) =>
    compare({
      title: "rows",
      redis,
      module,
      names: ["onceguard", "ioredis, pipelines of 20", "ioredis, pipelines of 1,000"],
      cases: ["push", "pop", "publish"].flatMap((work) =>
        sizes.map((size) => ({
          label: `${work} ${size.rows.toLocaleString("en")} of ${size.bytes.toLocaleString("en")} B`,
          work,
          target: 0.8,
          ...size,
        })),
      ),
    }),
  );
