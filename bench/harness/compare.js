import { fork } from "node:child_process";
import { on, once } from "node:events";
import { median } from "./load.js";
import { printTable, verdict } from "./report.js";
import { isChosen, settings } from "./settings.js";

async function start(module, name, url, isOurs) {
  const execArgv = settings.profile && isOurs ? ["--cpu-prof"] : [];
  const child = fork(new URL("contender.js", import.meta.url), [String(module), name, url], { execArgv });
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

/**
 * Runs every case on every contender of `module`, each in its own `processes`, taking turns for a warm-up round and
 * then the measured ones, on a server that is emptied before each turn. The first contender is ours.
 *
 * A case is { label, work, target?, lowest?, ...parameters }. It is judged by operations a second, or where `lowest`
 * names a field of the result, by that: the ratio is then the best peer's figure over ours.
 */
export async function compare({ title, redis, module, cases, names, processes = 1, rounds = settings.rounds }) {
  const chosen = cases.filter(({ label }) => isChosen(`${title} ${label}`));
  if (chosen.length === 0) return;
  names ??= Object.keys((await import(module)).contenders);
  const startAll = (name, index) =>
    Promise.all(Array.from({ length: processes }, () => start(module, name, redis.url, index === 0)));
  const contenders = await Promise.all(names.map(startAll));
  const rows = [];
  try {
    for (const { label, work, target, lowest, ...given } of chosen) {
      const parameters = { seconds: settings.seconds, ...given };
      const runs = contenders.map(() => []);
      for (let round = 0; round <= rounds; round++) {
        for (let turn = 0; turn < contenders.length; turn++) {
          const index = (turn + round) % contenders.length;
          const result = await measure(contenders[index], redis, work, parameters);
          if (round > 0) runs[index].push(result);
        }
      }
      const of = (field) => runs.map((results) => median(results.map((result) => result[field])));
      const [ours, ...peers] = of(lowest ?? "rate");
      const ratio = lowest ? Math.min(...peers) / ours : ours / Math.max(...peers);
      for (const [index, name] of names.entries()) {
        rows.push({
          case: index === 0 ? label : "",
          contender: name,
          "per second": Math.round(of("rate")[index]).toLocaleString("en"),
          ...(lowest && { [lowest]: of(lowest)[index].toFixed(1) }),
          "Node µs": of("node")[index].toFixed(1),
          "Redis µs": of("redis")[index].toFixed(1),
          ratio: index === 0 && peers.length > 0 ? verdict(ratio, target) : "",
        });
      }
    }
  } finally {
    const running = contenders.flat().filter(({ child }) => child.connected);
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
