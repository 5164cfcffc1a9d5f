// Lists, channels, gathers, routes and the tracker under conditions that they were not tuned for. The aim is to be no
// slower than the peer. Each is beside the one that wins its own suite.
import { compare } from "../harness/compare.js";
import { withDelayedRedis, withSyncedRedis } from "../harness/conditions.js";
import { withRedis } from "../harness/redis.js";
import { settings } from "../harness/settings.js";

const feature = (file, peer) => ({
  module: new URL(`../contenders/${file}.js`, import.meta.url),
  names: ["onceguard", peer],
});
const FEATURES = {
  rows: feature("rows", "ioredis, pipelines of 1,000"),
  "single rows": feature("rows", "ioredis, autopipelined"),
  consume: feature("list", "bee-queue"),
  gather: feature("gather", "BullMQ debounce"),
  tracker: feature("tracker", "GET, SET, PUBLISH"),
};

const LONG = "k".repeat(489);
const NON_LATIN = "заказ-注文-";
// A 99th percentile needs more calls than a usual turn has.
const RANDOM = { rate: 5000, lowest: "p99 ms", seconds: 3 };

const rows = (works, label, given) => works.map((work) => ({ label: `${work}, ${label}`, work, ...given }));
const flow = (through, label, given) => ({
  label: `${through}, ${label}`,
  ...{ work: "flow", through, concurrency: 64, bytes: 200, ahead: 256, ...given },
});
const adds = (label, given) => ({ label: `add, ${label}`, work: "add", inFlight: 64, keys: 500, ...given });

const INPUTS = {
  rows: [
    ...rows(["push", "pop", "listen"], "1 of 20 B", { rows: 1, bytes: 20, most: 1500 }),
    ...rows(["push", "pop", "listen"], "20 of 500 kB", { rows: 20, bytes: 500_000 }),
    ...rows(["pop"], "100,000 non-Latin of 60 B", { rows: 100_000, bytes: 60, letter: "注", most: 100_000 }),
    ...rows(["listen"], "1,000 of 20 B", { rows: 1000, bytes: 20 }),
  ],
  "single rows": rows(["push", "pop", "publish"], "64 in flight", { rows: 1, bytes: 200, inFlight: 64, most: 20_000 }),
  consume: [
    flow("list", "20 B, non-Latin name", { bytes: 20, stem: NON_LATIN }),
    flow("list", "500-character name", { stem: LONG }),
    flow("list", "500 kB, 8 at once", { bytes: 500_000, concurrency: 8 }),
    flow("list", "20,000 in one push", { work: "burst", count: 20_000 }),
    flow("list", "random arrivals", { work: "arrivals", ...RANDOM }),
    flow("gather", "200 B"),
    flow("gather", "500 kB, 8 at once", { bytes: 500_000, concurrency: 8 }),
    flow("route", "200 B"),
    flow("route", "20 kB", { bytes: 20_000 }),
  ],
  gather: [
    adds("1 in flight", { inFlight: 1 }),
    adds("all on 4 keys", { keys: 4, count: 4000 }),
    adds("500-character keys", { stem: LONG }),
  ],
  tracker: [
    adds("100,000 at once", { inFlight: 100_000, count: 100_000, seconds: 60 }),
    adds("500-character ids", { stem: LONG }),
    adds("non-Latin ids", { stem: NON_LATIN }),
    adds("random arrivals", RANDOM),
    { label: "check", work: "check", inFlight: 64 },
    { label: "update, 20 B", work: "update", inFlight: 64 },
    { label: "update, 500 kB, 8 in flight", work: "update", inFlight: 8, bytes: 500_000 },
  ],
};
const UNDER_LOAD = { consume: [flow("list", "200 B")], gather: [adds("200 B")], tracker: [adds("64 in flight")] };
const DISTANT = {
  rows: rows(["push", "pop"], "100,000 of 20 B", { rows: 100_000, bytes: 20, most: 1 }),
  ...UNDER_LOAD,
};

async function run(condition, given, casesByFeature) {
  for (const [name, cases] of Object.entries(casesByFeature)) {
    // There are many cases, so each turn is half as long as usual.
    const timed = cases.map((each) => ({ seconds: settings.seconds / 2, ...each }));
    await compare({ title: `${name}, ${condition}`, ...FEATURES[name], ...given, cases: timed });
  }
}

export default async function wideQueues() {
  await withRedis(async (redis) => {
    await run("other inputs", { redis }, INPUTS);
    await run("four client processes", { redis, processes: 4 }, UNDER_LOAD);
  });
  await withDelayedRedis((redis) => run("1 ms of network delay", { redis }, DISTANT));
  await withSyncedRedis((redis) => run("every write synced", { redis }, UNDER_LOAD));
}
