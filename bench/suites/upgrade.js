// Records that the last release of format 2 wrote are migrated, backed up, and restored onto a Cluster. Each stage is a
// whole process of the command line.
import { statSync } from "node:fs";
import { join } from "node:path";
import { buildRelease } from "../../test/upgrade/release.js";
import { buildIn, ours, withGuard } from "../harness/builds.js";
import { withCluster } from "../harness/cluster.js";
import { timeCommand, withFolder } from "../harness/command.js";
import { closedLoop } from "../harness/load.js";
import { withRedis } from "../harness/redis.js";
import { printTable } from "../harness/report.js";
import { isChosen, settings } from "../harness/settings.js";
import { SLOWLOG_OF_BULK, slowestOf, withSlowCalls } from "../harness/slowlog.js";

const { count } = settings;
const megabytes = (bytes) => Math.round(bytes / 1024 / 1024).toLocaleString("en");

/** Shaped like a UUID, but the same in every pass. */
const keyOf = (index) => `3f2b8c1e-7a4d-4e9b-b6f0-${index.toString(16).padStart(12, "0")}`;

/** Calls `once` for every key, and resolves to how many did not replay their result. */
function runAll(build, { url }) {
  return withGuard(build, url, async (guard) => {
    let replayed = 0;
    const call = async (index) => {
      const { status, value } = await guard.once(keyOf(index), () => index);
      if (status === "duplicate" && value === index) replayed++;
    };
    await closedLoop(call, { inFlight: 512, count });
    return count - replayed;
  });
}

async function memoryOf(servers) {
  const sizes = await Promise.all(servers.map(({ info }) => info("used_memory")));
  return megabytes(sizes.reduce((sum, size) => sum + size));
}

async function stage(name, args, servers, folder) {
  const run = () => timeCommand(ours, [...args, "--redis", servers[0].url], folder);
  const { value, calls } = await withSlowCalls(servers, run);
  return {
    stage: name,
    seconds: value.seconds.toFixed(1),
    "client's peak MB": Math.round(value.peak),
    "slowest Redis call": slowestOf(calls),
    "Redis MB after": await memoryOf(servers),
  };
}

async function withReruns(row, server) {
  const again = await runAll(ours, server);
  return { ...row, "keys that ran again": `${again} (target 0: ${again === 0 ? "met" : "MISSED"})` };
}

async function runStages(folder, rows) {
  const release = buildIn(buildRelease(folder), "release", ours.namespace);
  const file = join(folder, "backup");
  await withRedis(async (redis) => {
    await runAll(release, redis);
    rows.push({ stage: "written by the release", "Redis MB after": await memoryOf([redis]) });
    // Any operation migrates its partition first, and this namespace has one.
    rows.push(await withReruns(await stage("migrate", ["status", keyOf(0)], [redis], folder), redis));
    const backup = await stage("back up", ["backup", file], [redis], folder);
    rows.push({ ...backup, "file MB": megabytes(statSync(file).size) });
  }, SLOWLOG_OF_BULK);
  await withCluster(async (nodes) => {
    rows.push(await withReruns(await stage("restore onto a Cluster", ["restore", file], nodes, folder), nodes[0]));
  }, SLOWLOG_OF_BULK);
}

export default async function upgrade() {
  if (!isChosen("upgrade")) return;
  const rows = [];
  try {
    await withFolder((folder) => runStages(folder, rows));
  } finally {
    // The stages before a failed one took minutes.
    if (rows.length > 0) printTable(`upgrade of ${count.toLocaleString("en")} records`, rows);
  }
}
