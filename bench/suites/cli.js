// Whole processes, from start to exit. "Ours" includes Node's own start, which the first row shows.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { jobs } from "../contenders/cli.js";
import { builds, other, ours } from "../harness/builds.js";
import { withDelayedRedis } from "../harness/conditions.js";
import { median } from "../harness/load.js";
import { withRedis } from "../harness/redis.js";
import { printTable } from "../harness/report.js";
import { isChosen, settings } from "../harness/settings.js";

const NODE = { label: "node -e 0", ours: `${process.execPath} -e 0` };
/** What is also timed under the harder conditions. */
const EVERYWHERE = /^(node|once, new key$|lock|schedule|(push|pop|publish|listen --list|audit|track add), 100,000)/;

const resp = (words) =>
  `*${words.length}\r\n${words.map((word) => `$${Buffer.byteLength(word)}\r\n${word}\r\n`).join("")}`;

/** Runs a line of shell with a file as its input, and checks that it did its work. */
async function run(line, job, key, server) {
  const { build } = server;
  const profile = settings.profile && build === ours ? `--cpu-prof --cpu-prof-dir ${process.cwd()}` : "";
  const OG = `${process.execPath} ${profile} ${build.cli} ${server.flags}`;
  const env = {
    ...process.env,
    ONCEGUARD_HOME: server.home,
    ONCEGUARD_NAMESPACE: build.namespace,
    NS: build.namespace,
    K: key,
    OG,
    RC: `redis-cli ${server.peerFlags}`,
  };
  const child = spawn("sh", ["-c", `${line} < ${key}.in`], { cwd: server.home, env });
  let [bytes, tail, errors] = [0, "", ""];
  child.stdout.on("data", (chunk) => {
    bytes += chunk.length;
    tail = (tail + chunk.subarray(-20)).slice(-20);
    if (job.endsAt && tail.includes(job.endsAt)) child.kill("SIGKILL");
  });
  child.stderr.on("data", (chunk) => {
    errors += chunk;
  });
  const [[status]] = await Promise.all([once(child, "close"), job.during?.(server, key)]);
  if (status || bytes < (job.bytes ?? 0)) throw new Error(`${line}: status ${status}, ${bytes} bytes. ${errors}`);
}

let names = 0;

/** Milliseconds until all `copies` have ended. */
async function time(job, side, server, copies) {
  const keys = Array.from({ length: copies }, () => `key${++names}`);
  for (const key of keys) {
    const input = side === "ours" ? job.lines?.().join("\n") : job.commands?.(key).map(resp).join("");
    writeFileSync(join(server.home, `${key}.in`), input ?? "");
    await job.before?.(server, key);
  }
  const start = performance.now();
  await Promise.all(keys.map((key) => run(job[side], job, key, server)));
  const elapsed = performance.now() - start;
  for (const key of keys) rmSync(join(server.home, `${key}.in`));
  await server.client.del(keys);
  return elapsed;
}

async function timeAll(title, server, { copies = 1, only = EVERYWHERE } = {}) {
  const chosen = [NODE, ...jobs].filter(({ label }) => only.test(label) && isChosen(`${title} ${label}`));
  const prepared = new Set();
  const rows = [];
  for (const job of chosen) {
    if (job.once && prepared.size < prepared.add(job.once).size) await job.once(server);
    const [times, peer] = [builds.map(() => []), []];
    for (let round = 0; round < settings.rounds; round++) {
      for (const [index, build] of builds.entries())
        times[index].push(await time(job, "ours", { ...server, build }, copies));
      if (job.peer) peer.push(await time(job, "peer", { ...server, build: ours }, copies));
    }
    rows.push({
      command: job.label,
      "ours, ms": median(times[0]).toFixed(0),
      ...(other && { "other build, ms": median(times[1]).toFixed(0) }),
      "peer, ms": median(peer)?.toFixed(0),
      peer: job.peer?.replace(/^exec | [^ ]*(\$K|reading).*/g, "").replace("$RC", "redis-cli"),
    });
  }
  if (rows.length > 0) printTable(title, rows);
}

async function onPrivateServer(home) {
  const localRedis = (verb) =>
    execFileSync(process.execPath, [ours.cli, "local-redis", verb, "-q"], {
      env: { ...process.env, ONCEGUARD_HOME: home },
    });
  const address = String(localRedis("start")).trim();
  const client = new Redis({ path: address.slice(1) });
  try {
    const server = { home, address, client, flags: "--local", peerFlags: `-s ${address.slice(1)}` };
    await timeAll("command line, private server", server);
  } finally {
    client.disconnect();
    localRedis("stop");
  }
}

export default async function () {
  const home = mkdtempSync(join(tmpdir(), "onceguard-bench-"));
  const overTcp = (title, options) => (redis) =>
    timeAll(
      `command line, ${title}`,
      { home, address: redis.url, client: redis.client, flags: `--redis ${redis.url}`, peerFlags: `-p ${redis.port}` },
      options,
    );
  try {
    await withRedis(overTcp("loopback", { only: /./ }));
    await onPrivateServer(home);
    await withDelayedRedis(overTcp("1 ms away"));
    await withRedis(overTcp("four at once", { copies: 4, only: new RegExp(`(?!track)${EVERYWHERE.source}`) }));
  } finally {
    rmSync(home, { recursive: true });
  }
}
