// Times the whole `onceguard audit export` process, from its start to its exit.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { keyOf } from "../contenders/clients.js";
import { builds, withGuard } from "../harness/builds.js";
import { timeCommand, withFolder } from "../harness/command.js";
import { closedLoop, median } from "../harness/load.js";
import { withRedis } from "../harness/redis.js";
import { printTable } from "../harness/report.js";
import { isChosen, settings } from "../harness/settings.js";

const TARGET = 100_000;

/** Each call logs two events. */
const WRITERS = {
  once: (guard, key) => guard.once(key, () => 1),
  tracker: (guard, itemId) => {
    const item = { keyPrefix: "shop:orders", itemId, parentExecution: { id: "4711", workflowId: "Hk3vQ9xLm2Zp7RtB" } };
    const requests = ["check", "delete"].map((action) => ({ action, ...item, keySuffix: "in_progress" }));
    return guard.track(requests, { n8nUrl: "https://n8n.example.com" });
  },
};

/** Events logged one at a time take a stream entry each, which is the slowest log to read. */
const LOGS = [
  { writer: "once", events: 200_000, inFlight: 64 },
  { writer: "once", events: 2_000_000, inFlight: 64 },
  { writer: "once", events: 100_000, inFlight: 1 },
  { writer: "tracker", events: 200_000, inFlight: 64 },
];

async function exportOnce(build, url, folder, name, events) {
  const file = join(folder, name);
  const { stdout, seconds, peak } = await timeCommand(
    build,
    ["audit", "export", file, "--redis", url, "--json"],
    folder,
  );
  if (JSON.parse(stdout).exported < events) throw new Error(`Too few events were exported: ${stdout}`);
  rmSync(file);
  return { rate: events / seconds, peak };
}

async function rowsOf({ url, client }, folder) {
  const rows = [];
  for (const { writer, events, inFlight } of LOGS) {
    const label = `${events.toLocaleString("en")} ${writer} events, logged ${inFlight} at a time`;
    if (!isChosen(`export ${label}`)) continue;
    await client.flushall();
    const write = (guard) =>
      closedLoop((index) => WRITERS[writer](guard, keyOf(index)), { inFlight, count: events / 2 });
    for (const build of builds) await withGuard(build, url, write, { auditMaxSize: "1gb" });
    for (const format of ["jsonl", "csv"]) {
      const runs = builds.map(() => []);
      for (let round = 0; round < Math.min(settings.rounds, 3); round++) {
        for (const [index, build] of builds.entries()) {
          runs[index].push(await exportOnce(build, url, folder, `${build.namespace}-${round}.${format}`, events));
        }
      }
      for (const [index, build] of builds.entries()) {
        const rate = median(runs[index].map((run) => run.rate));
        rows.push({
          log: label,
          format,
          contender: build.name,
          "per second": Math.round(rate).toLocaleString("en"),
          "peak MB": Math.round(median(runs[index].map((run) => run.peak))),
          [`target ${TARGET.toLocaleString("en")}`]: rate >= TARGET ? "met" : "MISSED",
        });
      }
    }
  }
  return rows;
}

export default async function exportLog() {
  const rows = await withRedis((redis) => withFolder((folder) => rowsOf(redis, folder)));
  if (rows.length > 0) printTable("audit export to a file", rows);
}
