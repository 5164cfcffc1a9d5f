import { fork } from "node:child_process";
import { on, once } from "node:events";
import { builds, other, ours } from "./builds.js";
import { median } from "./load.js";
import { printTable, verdict } from "./report.js";
import { isChosen, settings } from "./settings.js";
import { interleave } from "./turns.js";

/** The parameters that decide how long a turn takes. */
const AMOUNTS = ["count", "samples", "keys", "most", "every"];

async function start(module, { name, build }, url) {
  const execArgv = settings.profile && build === ours ? ["--cpu-prof"] : [];
  const args = [String(module), build ? ours.name : name, JSON.stringify({ url, build })];
  const child = fork(new URL("contender.js", import.meta.url), args, { execArgv });
  const messages = on(child, "message", { close: ["exit"] });
  const next = async () => {
    const { value, done } = await messages.next();
    if (done) throw new Error(`${name} ended early.`);
    return value[0];
  };
  await next();
  return { name, child, next };
}

/** One turn of a contender's processes. Where there are several, each gets its own range of keys. */
async function measure(processes, redis, work, parameters) {
  await redis.client.flushall();
  const nextOfAll = () => Promise.all(processes.map(({ next }) => next()));
  for (const [index, { child }] of processes.entries())
    child.send({ work, parameters: { ...parameters, firstKey: index * 1e9 } });
  await nextOfAll();
  const before = await redis.cpuMicros();
  const results = await nextOfAll();
  const redisMicros = (await redis.cpuMicros()) - before;
  const sum = (part) => results.reduce((total, result) => total + part(result), 0);
  const operations = sum((result) => result.operations);
  return {
    ...results[0],
    rate: sum((result) => result.operations / result.elapsed),
    node: sum((result) => result.nodeMicros) / operations,
    redis: redisMicros / operations,
  };
}

/** The parameters of a turn that is `share` as long. */
function shortened(parameters, share) {
  const amounts = AMOUNTS.filter((name) => name in parameters);
  return {
    ...parameters,
    ...Object.fromEntries(amounts.map((name) => [name, Math.ceil(parameters[name] * share)])),
    seconds: parameters.seconds * share,
  };
}

/** How many of a case's calls can be under way at once. A peer has no use for more connections than that. */
const callersOf = ({ callers, inFlight, concurrency, rate }) => callers ?? inFlight ?? concurrency ?? rate ?? 1;

async function rowsOf({ label, work, target, lowest, ...given }, contenders, redis, rounds) {
  const parameters = { seconds: settings.seconds, ...given };
  const score = (result) => (lowest ? 1 / result[lowest] : result.rate);
  const entries = contenders.map(({ build, processes }) => ({
    callers: build ? 1 : callersOf(parameters),
    turn: ({ poolSize, share }) => measure(processes, redis, work, { ...shortened(parameters, share), poolSize }),
  }));
  const outcomes = await interleave(entries, rounds, score);
  const scores = outcomes.map(({ runs }) => median(runs.map(score)));
  const peerScores = scores.slice(builds.length);
  return outcomes.map(({ poolSize, runs }, index) => {
    const of = (field) => median(runs.map((result) => result[field]));
    return {
      case: index === 0 ? label : "",
      contender: contenders[index].name,
      connections: contenders[index].build ? "" : poolSize,
      "per second": Math.round(of("rate")).toLocaleString("en"),
      ...(lowest && { [lowest]: of(lowest).toFixed(1) }),
      "Node µs": of("node").toFixed(1),
      "Redis µs": of("redis").toFixed(1),
      ratio: index === 0 && peerScores.length > 0 ? verdict(scores[0] / Math.max(...peerScores), target) : "",
      ...(other && index === 0 && { "to other build": verdict(scores[0] / scores[1]) }),
    };
  });
}

/**
 * Runs every case on every contender of `module`, each in its own `processes`, taking turns on a server that is emptied
 * before each. The first contender is ours, and runs once for each build.
 *
 * A case is { label, work, target?, lowest?, ...parameters }. It is judged by operations a second, or where `lowest`
 * names a field of the result, by that: the ratio is then the best peer's figure over ours.
 */
export async function compare({ title, redis, module, cases, names, processes = 1, rounds = settings.rounds }) {
  const chosen = cases.filter(({ label }) => isChosen(`${title} ${label}`));
  if (chosen.length === 0) return;
  const [, ...peers] = names ?? Object.keys((await import(module)).contenders);
  const startAll = async (contender) => ({
    ...contender,
    processes: await Promise.all(Array.from({ length: processes }, () => start(module, contender, redis.url))),
  });
  const contenders = await Promise.all([
    ...builds.map((build) => startAll({ name: build.name, build })),
    ...peers.map((name) => startAll({ name })),
  ]);
  const rows = [];
  try {
    for (const each of chosen) rows.push(...(await rowsOf(each, contenders, redis, rounds)));
  } finally {
    const running = contenders.flatMap((contender) => contender.processes).filter(({ child }) => child.connected);
    for (const { child } of running) child.disconnect();
    await Promise.all(running.map(({ child }) => once(child, "exit")));
  }
  printTable(title, rows);
}

/** For `withRedis` and its like: compares cases that differ from `usual` in a few parameters, in one measured round. */
export const variations = (feature, module, usual) => (title, cases, more) => (redis) =>
  compare({
    title: `${feature}, ${title}`,
    redis,
    module,
    rounds: 1,
    cases: cases.map((each) => ({ ...usual, ...each })),
    ...more,
  });
