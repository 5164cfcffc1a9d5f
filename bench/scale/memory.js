// What a remembered key costs: the growth of the server's memory, without the audit log, which has a size of its own.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { resultOf } from "../contenders/clients.js";
import { builds, withGuard } from "../harness/builds.js";
import { closedLoop } from "../harness/load.js";
import { withRedis } from "../harness/redis.js";
import { printTable } from "../harness/report.js";
import { isChosen, settings } from "../harness/settings.js";

/** A hash table doubles at each power of two, so a key costs most just after one, and least just before the next. */
const PACES = [
  { pace: "one by one", inFlight: 1, counts: [17_000, 32_000] },
  { pace: "512 at a time", inFlight: 512, counts: [17_000, 32_000, 135_000, 260_000] },
];
const WARM_UP = 200;

const result = resultOf(200);
let executions = 1_000_000;
const fromN8n = (guard) =>
  guard.as({
    who: "n8n: Orders",
    link: `https://n8n.example.com/workflow/Hk3vQ9xLm2Zp7RtB/executions/${executions++}`,
  });

/** Only the ids stay once the events are delivered. */
async function deliverEvents(guard, load) {
  const route = guard.route("payments");
  await route.consume(() => {}, { concurrency: 512 });
  await closedLoop(() => route.accept({ ids: [randomUUID()], body: Buffer.from("{}") }), load);
  while (Object.values(await route.depth()).some((count) => count > 0)) await sleep(20);
}

const each = (call) => (guard, load) => closedLoop(() => call(guard, randomUUID()), load);
const KINDS = [
  { kind: "UUID key, no result", target: 130, write: each((guard, key) => guard.once(key, () => {})) },
  { kind: "UUID as a route's id", target: 130, write: deliverEvents },
  { kind: "UUID key, n8n link", target: 200, write: each((guard, key) => fromN8n(guard).once(key, () => {})) },
  { kind: "UUID key, 200-byte result", write: each((guard, key) => guard.once(key, () => result)) },
];

/** The bytes for each key, at each of the counts. */
async function bytesAt(counts, redis, build, write, inFlight) {
  async function memoryAfter(count) {
    // The guard closes first, so that the buffers of its connections do not count.
    await withGuard(build, redis.url, (guard) => write(guard, { inFlight, count }));
    await redis.client.del(await redis.client.keys("onceguard:*:audit"));
    return redis.info("used_memory");
  }
  const before = await memoryAfter(WARM_UP);
  const sizes = [];
  for (const [index, count] of counts.entries()) {
    sizes.push(Math.round(((await memoryAfter(count - (counts[index - 1] ?? 0))) - before) / count));
  }
  return sizes;
}

export async function memory() {
  const rows = [];
  for (const { kind, target, write } of KINDS) {
    for (const { pace, inFlight, counts: all } of PACES) {
      const counts = all.filter((count) => count <= settings.count);
      if (counts.length === 0 || !isChosen(`scale memory ${kind}, ${pace}`)) continue;
      for (const build of builds) {
        const sizes = await withRedis((redis) => bytesAt(counts, redis, build, write, inFlight));
        rows.push({
          case: `${kind}, ${pace}`,
          contender: build.name,
          target: target && `${target}: ${Math.max(...sizes) <= target ? "met" : "MISSED"}`,
          ...Object.fromEntries(counts.map((count, index) => [`${count.toLocaleString("en")} keys`, sizes[index]])),
        });
      }
    }
  }
  if (rows.length > 0) printTable("bytes for each key, without the audit log", rows);
}
