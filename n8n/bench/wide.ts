// Every node on inputs and servers that it was not tuned to, beside n8n's own Redis node and beside no node at all.
import { setTimeout as sleep } from "node:timers/promises";
import { withDelayedRedis, withSyncedRedis } from "../../bench/harness/conditions.js";
import { times } from "../test/support/guards.js";
import type { Stack } from "../test/support/stack.js";
import { type Node, ours, split, webhook, workflow } from "../test/support/workflow.js";
import { type Contender, median, newItems, race, send } from "./race.js";
import { redisNodes } from "./rivals.js";

interface Load {
  items?: number;
  bytes?: number;
  prefix?: string;
  /** Webhooks in one run. */
  calls?: number;
}

const NONE = "no node";

/** Publishes a workflow for each node and for its rival, on one server. */
async function publishAll(stack: Stack, server: Pick<Stack["redis"], "url" | "port" | "client">) {
  const { redis, get, getIfSet } = await redisNodes(stack, server.port);
  const credentials = await stack.credentialFor(server.url);
  const our = (type: string, parameters: object, settings?: object) => [
    ours("Ours", type, parameters, { credentials, ...settings }),
  ];
  const [id, value] = ["={{ $json.id }}", "={{ $json.value }}"];
  const [ownId, ownValue] = ["id", "value"].map((field) => `={{ $('Split').item.json.${field} }}`);
  const text = { send: "text", text: value };
  const pairs: Record<string, Node[][]> = {
    "Run Once": [our("runOnce", { key: id, onFailure: "retry" }), getIfSet(id, ownId, ownValue)],
    Lock: [
      our("lock", { key: "=lock-{{ $json.id }}" }),
      [...getIfSet(id, ownId, "running"), redis("delete", { key: ownId })],
    ],
    Tracker: [
      our("itemTracker", { operation: "update", keyPrefix: "wide", itemId: id, updateValue: value }),
      [redis("set", { key: id, value, keyType: "string" }), redis("publish", { channel: "audit", messageData: id })],
    ],
    Gather: [
      our("gather", { key: id, options: { value, maxItems: 1 } }),
      [redis("push", { list: id, messageData: value }), get(id, "list"), redis("delete", { key: ownId })],
    ],
    Push: [our("redisMessaging", { list: "jobs", ...text }), [redis("push", { list: "jobs", messageData: value })]],
    Pop: [
      our("redisMessaging", { operation: "pop", list: "jobs", max: "={{ $json.count }}" }, { executeOnce: true }),
      [redis("pop", { list: "jobs", tail: true, propertyName: "value" })],
    ],
    Publish: [
      our("redisMessaging", { operation: "publish", channel: "news", ...text }),
      [redis("publish", { channel: "news", messageData: value })],
    ],
    Schedule: [our("guardedSchedule", {}), [get("status")]],
  };

  async function contender(name: string, nodes: Node[]) {
    const flow = await stack.publish(workflow([webhook(), split(), ...nodes]));
    return ({ items = 1, bytes = 20, prefix, calls = 1 }: Load): Contender =>
      async () => {
        const value = "v".repeat(bytes);
        const bodies = times(calls, () => ({ items: newItems(items, { value, count: items }, prefix) }));
        await server.client.del("jobs");
        if (name === "Pop")
          await server.client.lpush(
            "jobs",
            times(items * calls, () => value),
          );
        return () => Promise.all(bodies.map((body) => send(flow, body, items)));
      };
  }
  const all = { [NONE]: await contender(NONE, []) };
  for (const [name, [own, rival]] of Object.entries(pairs)) {
    all[name] = await contender(name, own);
    all[`${name} rival`] = await contender(name, rival);
  }
  return { all, names: Object.keys(pairs) };
}

function row(name: string, own: number, rival: number, unit: string) {
  const cell = (value: number) => `${value.toFixed(1).padStart(7)} ${unit}`;
  console.log(
    `  ${name.padEnd(10)} ${cell(own)}   Redis nodes ${cell(rival)}   ${(rival / own).toFixed(2).padStart(6)}x`,
  );
}

/** One item a call. */
export async function wide(stack: Stack) {
  async function compare(
    title: string,
    { all, names }: Awaited<ReturnType<typeof publishAll>>,
    load: Load,
    rounds = 7,
  ) {
    const ms = await race(Object.fromEntries(Object.entries(all).map(([name, make]) => [name, make(load)])), 1, rounds);
    console.log(`\n${title}: webhook to answer, median of ${rounds}. With no node: ${ms[NONE].toFixed(1)} ms`);
    for (const name of names) row(name, ms[name], ms[`${name} rival`], "ms");
  }

  const plain = await publishAll(stack, stack.redis);
  await compare("20-byte value", plain, {});
  await compare("16 webhooks at once", plain, { calls: 16 }, 3);
  await compare("500 kB value", plain, { bytes: 500_000 }, 5);
  await compare("Key of 500 non-Latin letters", plain, { prefix: "заказ注文🧾ñé".repeat(50) });
  await withDelayedRedis(async (server) => compare("1 ms of delay", await publishAll(stack, server), {}));
  await withSyncedRedis(async (server) => compare("Synced writes", await publishAll(stack, server), {}));

  // Both contenders' calls arrive mixed, so that they meet the same queue.
  const arrivals = times(120, async (index) => {
    const run = await plain.all[index % 2 ? "Run Once rival" : "Run Once"]({})();
    await sleep(Math.random() * 12_000);
    const start = performance.now();
    await run();
    return performance.now() - start;
  });
  const waits = await Promise.all(arrivals);
  console.log("\nRandom arrivals, 10 a second: median of 60");
  const [own, rival] = [0, 1].map((side) => median(waits.filter((_, index) => index % 2 === side)));
  row("Run Once", own, rival, "ms");
}

/** Many items in one call. The rivals get fewer, since they would take minutes. */
export async function bulk(stack: Stack) {
  const [many, few] = [Number(process.env.ONCEGUARD_BENCH_ITEMS ?? 100_000), 1000];
  const { all, names } = await publishAll(stack, stack.redis);
  async function microsPerItem(name: string, items: number) {
    await race({ warmUp: all[name]({ items: 100 }) }, 0, 1);
    return ((await race({ once: all[name]({ items }) }, 0, 1)).once * 1000) / items;
  }
  const none = await microsPerItem(NONE, many);
  console.log(`\n${many} items (Redis nodes: ${few}): time for an item, one run. With no node: ${none.toFixed(1)} µs`);
  for (const name of names) row(name, await microsPerItem(name, many), await microsPerItem(`${name} rival`, few), "µs");
}
