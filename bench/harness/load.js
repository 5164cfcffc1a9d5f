import { setTimeout as sleep } from "node:timers/promises";

/** Keeps `inFlight` calls of `operation(index, lane)` going for `seconds`, or until `count` have been made. */
export async function closedLoop(operation, { inFlight, seconds = 3600, count = Number.POSITIVE_INFINITY }) {
  let operations = 0;
  let isOver = false;
  const timer = setTimeout(() => {
    isOver = true;
  }, seconds * 1000);
  const run = async (_, lane) => {
    while (!isOver && operations < count) await operation(operations++, lane);
  };
  await Promise.all(Array.from({ length: inFlight }, run));
  clearTimeout(timer);
  return { operations };
}

/** Starts `operation(index, lane)` at random moments, `rate` times a second on average, each in a lane of its own. */
export async function openLoop(operation, { rate, seconds }) {
  const [calls, latencies, startedAt] = [[], [], performance.now()];
  const gap = () => (-Math.log(1 - Math.random()) * 1000) / rate;
  let dueAt = startedAt;
  while (dueAt < startedAt + seconds * 1000) {
    await sleep(1);
    for (; dueAt <= performance.now(); dueAt += gap()) {
      const calledAt = performance.now();
      calls.push(operation(calls.length, calls.length).then(() => latencies.push(performance.now() - calledAt)));
    }
  }
  await Promise.all(calls);
  return { operations: calls.length, "p99 ms": percentile(latencies, 0.99) };
}

/** An open loop where the parameters have a `rate`, else a closed one. */
export const drive = (operation, parameters) => (parameters.rate ? openLoop : closedLoop)(operation, parameters);

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * share), values.length - 1)];
}

export const median = (values) => percentile(values, 0.5);
