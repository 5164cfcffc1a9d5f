// One client process. It calls at a steady rate until told to stop, and ends when its parent goes away.
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { now, randomFrom, TIMEOUT } from "../common.js";
import { watchForStalls } from "../stalls.js";
import { createBlocker } from "./blocker.js";
import { createLongWork } from "./long-work.js";
import { openRecorder } from "./recorder.js";
import { surround } from "./surroundings.cjs";
import { createWork } from "./work.js";
import { workloads } from "./workloads.js";

const MAX_OUTSTANDING = 300;
/** Not a share of the rate, since connecting costs far more than a call. */
const NEWCOMERS_PER_SECOND = 5;

const { library, url, options, who, file, seed, began, rate, kinds, proxyPorts } = JSON.parse(process.argv[2]);
const random = randomFrom(seed);
// The holder's margin allows for a clock that is a tenth too slow.
const setDateOffset = surround({ proxyPorts, clockSpeed: random.between(0.95, 1.05) });
const record = openRecorder(file, who);
const blocker = createBlocker({ random, kinds, stallWatch: watchForStalls(record.stall) });

const asked = new Map();
let questions = 0;
const resource = (request) =>
  new Promise((resolve) => {
    asked.set(++questions, resolve);
    process.send({ question: questions, ...request });
  });

let isStopping = false;
const orders = new Map([
  ["skew", ({ offset }) => setDateOffset(offset)],
  ["block", (details) => blocker.plan(details).then(() => process.send({ reached: "unblocked" }))],
]);
const told = (order) => new Promise((resolve) => orders.set(order, resolve));
const [toFinish, toClose] = [told("finish"), told("close")];
process.on("disconnect", () => process.exit());
process.on("message", ({ question, order, ...rest }) => {
  if (order === "stop") isStopping = true;
  (order ? orders : asked).get(order ?? question)?.(rest);
  asked.delete(question);
});

async function untilItWorks(attempt) {
  for (;;) {
    const result = await attempt();
    if (result !== undefined) return result;
    await sleep(100);
  }
}

const { connect } = await import(pathToFileURL(library));
const timeouts = { timeout: `${TIMEOUT}ms`, connectTimeout: `${TIMEOUT}ms` };
const newGuard = () => connect(url, { ...options, ...timeouts, who, onWarning: record.warning });
const guard = await untilItWorks(() => newGuard().catch(record.warning));
const client = { guard, record, random, who, began, rate, work: createWork({ record, random, resource, blocker }) };
const chosen = kinds.map((kind) => workloads[kind](client));
const started = chosen.flatMap(({ starts = [] }) => starts.map(untilItWorks));
const draws = chosen.flatMap((workload) => Array(workload.weight).fill(workload));
const newcomerDraws = draws.filter(({ callOnce }) => callOnce);
if (guard.audit) await untilItWorks(() => guard.once.inspect("opens the namespace").catch(record.warning));

const outstanding = new Set();
function track(operation) {
  outstanding.add(operation);
  void operation.then(() => outstanding.delete(operation));
}

const longWork = createLongWork(client, kinds);
orders.set("start long work", ({ key }) => track(longWork.start(key)));
orders.set("end long work", longWork.end);
process.send({ reached: "ready" });

/** Connects, makes one call and closes, as the command line does. */
async function asNewcomer({ callOnce }) {
  const connected = await record.call({ kind: "connect", verb: "connect" }, async () => ({ guard: await newGuard() }));
  if (connected === undefined) return;
  await callOnce(connected.guard);
  await connected.guard.close();
}

async function steadily(perSecond, choices, perform) {
  for (let [due, last] = [0, now()]; !isStopping; await sleep(5)) {
    due += (Math.min(now() - last, 50) * perSecond) / 1000;
    last = now();
    for (; due >= 1; due--) {
      if (choices.length > 0 && outstanding.size < MAX_OUTSTANDING) track(perform(random.pick(choices)));
    }
  }
}

await Promise.all([
  steadily(rate, draws, (workload) => workload.operate()),
  steadily(NEWCOMERS_PER_SECOND, newcomerDraws, asNewcomer),
]);
await Promise.all([...outstanding, ...started]);
process.send({ reached: "stopped" });

void toFinish.then(async () => {
  await Promise.all(chosen.map((workload) => workload.finish?.()));
  process.send({ reached: "finished" });
});
await toClose;
await Promise.all(chosen.map((workload) => workload.close?.()));
await guard.close();
process.exit();
