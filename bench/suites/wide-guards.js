// once and lock under conditions that they were not tuned for. The aim is to be no slower than the best peer.
import { compare } from "../harness/compare.js";
import { withDelayedRedis, withSyncedRedis } from "../harness/conditions.js";
import { withRedis } from "../harness/redis.js";

const once = { module: new URL("../contenders/once.js", import.meta.url), work: "fresh" };
const lock = {
  module: new URL("../contenders/lock.js", import.meta.url),
  names: ["onceguard", "redlock-universal", "redis-semaphore, autopipelined"],
  work: "free",
};

const shared = [
  { label: "100,000 calls at once", inFlight: 100_000, count: 100_000, seconds: 60 },
  { label: "500-character keys, 64 in flight", inFlight: 64, stem: "k".repeat(489) },
  { label: "non-Latin keys, 64 in flight", inFlight: 64, stem: "заказ-注文-" },
  { label: "random arrivals, 20,000 a second", rate: 20_000, lowest: "p99 ms" },
];
const results = [
  { label: "20-byte result, 64 in flight", inFlight: 64, bytes: 20 },
  { label: "20 kB result, 64 in flight", inFlight: 64, bytes: 20_000 },
  { label: "500 kB result, 8 in flight", inFlight: 8, bytes: 500_000 },
  { label: "500 kB duplicate, 8 in flight", inFlight: 8, bytes: 500_000, work: "duplicate" },
];
const atLoads = (...loads) => loads.map((inFlight) => ({ label: `${inFlight} in flight`, inFlight }));

async function both(condition, settings, lockCases, onceCases = lockCases) {
  for (const [name, { work, ...feature }, cases] of [
    ["once", once, onceCases],
    ["lock", lock, lockCases],
  ]) {
    await compare({
      title: `${name}, ${condition}`,
      ...feature,
      ...settings,
      cases: cases.map((each) => ({ work, ...each })),
    });
  }
}

export default async function wide() {
  await withRedis(async (redis) => {
    await both("other inputs", { redis }, shared, [...shared, ...results]);
    await both("four client processes", { redis, processes: 4, rounds: 3 }, [{ ...atLoads(64)[0], seconds: 2 }]);
  });
  await withDelayedRedis((redis) => both("1 ms of network delay", { redis }, atLoads(1, 64, 512, 4096)));
  await withSyncedRedis((redis) => both("every write synced", { redis }, atLoads(1, 64, 512)));
}
