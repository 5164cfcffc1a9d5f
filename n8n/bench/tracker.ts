// The Item Tracker beside the utility sub-workflow that it replaces.
import type { Stack } from "../test/support/stack.js";
import { called, node, ours, reference, shipped, split, webhook, workflow } from "../test/support/workflow.js";
import { type Contender, newItems, race, send } from "./race.js";
import { redisNodes } from "./rivals.js";

const sending =
  (flow, count: number): Contender =>
  async () => {
    const items = newItems(count);
    return () => send(flow, { items }, count);
  };

export async function tracker(stack: Stack) {
  const { redis, getIfSet } = await redisNodes(stack);
  const id = "{{ $('Called').item.json.id }}";
  const record = '={"status":"in_progress","startedAt":"{{ $now }}"}';
  const ofRedisNodes = await stack.publish(
    workflow([
      called(),
      ...getIfSet("=bench:{{ $json.id }}:in_progress", `=bench:${id}:in_progress`, record),
      redis("publish", { channel: "redis-audit-log", messageData: `={"action":"add","itemId":"${id}"}` }),
    ]),
  );
  const calling = ({ id }, parameters: object) =>
    stack.publish(
      workflow([webhook(), split(), node("Call", "executeWorkflow", { workflowId: reference(id), ...parameters })]),
    );
  const add = { keyPrefix: "bench", itemId: "={{ $json.id }}", keySuffix: "in_progress" };
  const direct = await stack.publish(
    workflow([webhook(), split(), ours("Track", "itemTracker", { ...add, ttl: 360 })]),
  );
  const dropIn = await calling(await stack.publish(shipped("item-tracker")), {
    workflowInputs: {
      mappingMode: "defineBelow",
      value: { action: "add", ...add, TTL: 360 },
      schema: ["action", ...Object.keys(add), "TTL"].map((id) => ({ id, displayName: id })),
    },
  });

  const ms = await race(
    {
      node: sending(direct, 1000),
      nodeLarge: sending(direct, 10_000),
      dropIn: sending(dropIn, 1000),
      oneForAll: sending(await calling(ofRedisNodes, { mode: "once" }), 1000),
    },
    1,
    5,
  );
  // This one takes about a minute, so it runs once.
  const { perItem } = await race({ perItem: sending(await calling(ofRedisNodes, { mode: "each" }), 1000) }, 0, 1);
  console.log("\nTracker add, webhook to answer, items a second (median of 5)");
  for (const [name, rate] of [
    ["Item Tracker node, 1,000 items", 1e6 / ms.node],
    ["Item Tracker node, 10,000 items", 1e7 / ms.nodeLarge],
    ["Shipped drop-in sub-workflow, 1,000 items", 1e6 / ms.dropIn],
    ["Redis nodes, one sub-workflow for all", 1e6 / ms.oneForAll],
    ["Redis nodes, a sub-workflow per item", 1e6 / perItem],
  ] as const) {
    console.log(`  ${name.padEnd(44)} ${rate.toFixed(0).padStart(6)}`);
  }
  console.log(`  ${(perItem / ms.node).toFixed(0)}x a sub-workflow per item (target: 100x)`);
  console.log(`  ${(ms.oneForAll / ms.node).toFixed(1)}x one sub-workflow for all (target: 5x)`);
  console.log(
    `  an item among 10,000 costs ${(ms.nodeLarge / 10 / ms.node).toFixed(2)} of one among 1,000 (target: 1)`,
  );
}
