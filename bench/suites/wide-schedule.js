// How late runs start, on inputs and servers that the `schedule` suite leaves out.
import { variations } from "../harness/compare.js";
import { withDelayedRedis, withSyncedRedis } from "../harness/conditions.js";
import { withRedis } from "../harness/redis.js";

const module = new URL("../contenders/schedule.js", import.meta.url);
const usual = {
  work: "tick",
  label: "500 every 500 ms",
  count: 500,
  every: 500,
  concurrency: 10,
  lowest: "p99 lateness ms",
};

// A turn has to wait for its ticks, so there is one after the warm-up.
const run = variations("schedule", module, usual);

export default async () => {
  await withRedis(
    run("loopback", [
      { label: "1 every 100 ms", count: 1, samples: 15, every: 100, callers: 1 },
      {},
      { label: "500-character names", stem: "k".repeat(488) },
      { label: "Japanese names", stem: "注文の確認メール".repeat(8) },
    ]),
  );
  await withDelayedRedis(run("1 ms away", [{}]));
  await withSyncedRedis(run("synced writes", [{}]));
  await withRedis(run("four processes", [{ label: "250 each", count: 250 }], { processes: 4 }));
  // BullMQ takes longer to create so many than this suite may run.
  await withRedis(
    run("alone", [{ label: "100,000 every 5 s", count: 100_000, every: 5000 }], { names: ["onceguard"] }),
  );
};
