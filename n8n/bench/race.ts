import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

/** Prepares one run, and gives the part to time. */
export type Contender = () => Promise<() => Promise<unknown>>;

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Median milliseconds for each contender. Each round starts with another one, and warm-up rounds are not counted. */
export async function race(contenders: Record<string, Contender>, warmUp: number, rounds: number) {
  const entries = Object.entries(contenders).map(([name, prepare]) => ({ name, prepare, times: [] as number[] }));
  for (let round = 0; round < warmUp + rounds; round++) {
    for (let turn = 0; turn < entries.length; turn++) {
      const { prepare, times } = entries[(round + turn) % entries.length];
      const run = await prepare();
      // n8n goes on working after it has answered. Without a pause, each contender would pay for the one before it.
      await sleep(40);
      const start = performance.now();
      await run();
      if (round >= warmUp) times.push(performance.now() - start);
    }
  }
  return Object.fromEntries(entries.map(({ name, times }) => [name, median(times)]));
}

/** Items with ids that no earlier run has had. */
export function newItems(count: number, fields: object = {}, prefix = "") {
  const batch = randomUUID().slice(0, 8);
  return Array.from({ length: count }, (_, index) => ({ id: `${prefix}${batch}-${index}`, ...fields }));
}

/** Calls the webhook, and checks that this many items came out at the end of the workflow. */
export async function send(workflow, body: object, count: number) {
  const answer = await workflow.send(body);
  if (answer.status === 200 && answer.body.length === count) return;
  throw new Error(`Wrong answer: ${answer.status} ${JSON.stringify(answer.body).slice(0, 300)}`);
}

export function mapValues<From, To>(object: Record<string, From>, change: (value: From, name: string) => To) {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));
}
