// Servers as processes, and wrk as their load.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { ours } from "./builds.js";
import { median } from "./load.js";
import { freePort } from "./redis.js";
import { verdict } from "./report.js";
import { settings } from "./settings.js";
import { interleave } from "./turns.js";

export const TOKEN = "benchmark-token-0123456789";
export const SECRET = "benchmark-secret";

const folder = mkdtempSync(join(tmpdir(), "onceguard-wrk-"));
const children = [];
process.once("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(folder, { recursive: true, force: true });
});

export function scratchFile(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

async function start(name, argumentsFor) {
  const port = await freePort();
  const env = { PATH: process.env.PATH, ONCEGUARD_TOKEN: TOKEN, ONCEGUARD_HOME: folder, SECRET };
  const child = spawn(process.execPath, argumentsFor(port), { env, stdio: ["ignore", "ignore", "inherit"] });
  children.push(child);
  const url = `http://127.0.0.1:${port}`;
  const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
  const get = async (path) => (await fetch(url + path, { headers })).text();
  for (let tries = 0; (await get("/healthz").catch(() => undefined)) === undefined; tries++) {
    if (child.exitCode !== null || tries === 500) throw new Error(`${name} did not start.`);
    await sleep(20);
  }
  return {
    name,
    url,
    get,
    post: async (path, body) =>
      (await fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) })).text(),
    /** The sum of its series that begin like this. */
    async metric(beginning) {
      const lines = (await get("/metrics")).split("\n").filter((line) => line.startsWith(beginning));
      return lines.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
    },
    async stop() {
      if (child.exitCode === null && child.kill()) await once(child, "exit");
    },
  };
}

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));

/** `onceguard serve` as it ships: token, schemas, metrics and audit log all on. */
export async function startService(config, build = ours) {
  const { name, namespace, cli } = build;
  const file = scratchFile(`${namespace}.yaml`, JSON.stringify({ namespace, server: { drain: "200ms" }, ...config }));
  const command = [...(settings.profile && build === ours ? ["--cpu-prof"] : []), cli, "serve", "--quiet"];
  return { ...(await start(name, (port) => [...command, "--config", file, "--port", port])), build };
}

export function startPeer(name, redisUrl = "") {
  return start(name, (port) => [pathOf("../contenders/http.js"), port, redisUrl]);
}

/** Runs wrk with this Lua script. Any answer but 2xx spoils the run. */
export async function wrk(url, script, { seconds = settings.seconds, connections = 64 } = {}) {
  const hooks = `
    local prepare = init
    function init()
      if prepare then prepare() end
      io.stderr:write("ready")
    end
    function done(summary, latency)
      local errors = summary.errors
      io.write(string.format("[%d,%d,%d,%d]", summary.requests, summary.duration, latency:percentile(99),
        errors.connect + errors.read + errors.write + errors.status))
    end`;
  const file = scratchFile(`load-${new URL(url).port}.lua`, script + hooks);
  // wrk counts in whole seconds, but reports as usual when it is interrupted.
  const running = promisify(execFile)("wrk", ["-t1", `-c${connections}`, `-d${Math.ceil(seconds)}s`, "-s", file, url]);
  running.child.stderr.once("data", () =>
    setTimeout(() => running.child.kill("SIGINT"), Math.max(seconds * 1000 - 50, 50)),
  );
  const { stdout, stderr } = await running;
  if (stderr !== "ready") throw new Error(`wrk: ${stderr}`);
  const [requests, micros, p99, errors] = JSON.parse(stdout.split("\n").at(-1));
  if (errors > 0) throw new Error(`${errors} of ${requests} requests to ${url} failed.`);
  return { operations: requests, rate: requests / (micros / 1e6), p99: p99 / 1000 };
}

/**
 * Gives each entry a turn in every round, and returns table rows. An entry is { label, servers, prepare?, run, target?,
 * callers? }; `run(seconds)` resolves to { operations, rate, p99 }, and only a peer with a pool has `callers`. Ratios
 * are to the last entry, and to an entry's `twin` of the other build, round by round: of the rates, or with `byLatency`
 * of the 99th percentiles, so that more is better either way.
 */
export async function takeTurns(redis, entries, { byLatency = false } = {}) {
  const score = (run) => (byLatency ? 1 / run.p99 : run.rate);
  const turns = entries.map((entry) => ({ callers: entry.callers, turn: (trial) => measure(redis, entry, trial) }));
  const outcomes = await interleave(turns, settings.rounds, score);
  return entries.map(({ label, target, callers, twin }, index) => {
    const { poolSize, runs } = outcomes[index];
    const of = (field) => median(runs.map((run) => run[field]));
    const ratioTo = (rival) => median(runs.map((run, round) => score(run) / score(rival.runs[round])));
    return {
      contender: label,
      "Redis connections": callers ? poolSize : "",
      "per second": Math.round(of("rate")).toLocaleString("en"),
      "p99 ms": of("p99").toFixed(1),
      "Node µs": of("node").toFixed(1),
      "Redis µs": of("redis").toFixed(1),
      ratio: index < entries.length - 1 ? verdict(ratioTo(outcomes.at(-1)), target) : "",
      ...(twin && { "to other build": verdict(ratioTo(outcomes[entries.indexOf(twin)])) }),
    };
  });
}

/** Takes the same entry for each build, and makes the other build's the twin of ours, which alone has the target. */
export function twins([first, twin], target) {
  return twin ? [{ ...first, target, twin }, twin] : [{ ...first, target }];
}

async function measure(redis, { servers, callers, prepare, run }, { poolSize, share }) {
  const cpuMicros = async () => {
    const seconds = await Promise.all(servers.map((server) => server.metric("process_cpu_seconds_total")));
    return [1e6 * seconds.reduce((sum, each) => sum + each), await redis.cpuMicros()];
  };
  if (callers) await Promise.all(servers.map((server) => server.post("/pool", { size: poolSize })));
  await prepare?.();
  const before = await cpuMicros();
  const result = await run(settings.seconds * share);
  const [node, redisMicros] = (await cpuMicros()).map((micros, index) => (micros - before[index]) / result.operations);
  return { ...result, node, redis: redisMicros };
}
