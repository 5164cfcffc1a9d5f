// What Run Once adds to a webhook's latency, and how much of that any node costs.
import type { Stack } from "../test/support/stack.js";
import { type Node, node, ours, set, webhook, workflow } from "../test/support/workflow.js";
import { mapValues, newItems, race, send } from "./race.js";
import { redisNodes } from "./rivals.js";

export async function guard(stack: Stack) {
  const redis = await redisNodes(stack);
  const work = set("Work", "{ execution: $execution.id }");
  const [key, ownKey] = ["={{ $json.body.id }}", "={{ $('Webhook').item.json.body.id }}"];
  const chain = redis.getIfSet(key, ownKey, "running");
  const publish = (...nodes: Node[]) => stack.publish(workflow([webhook(), ...nodes]));
  const flows = {
    unguarded: await publish(work),
    "No Op": await publish(node("Nothing", "noOp"), work),
    // Release with no lock held reads the credential, and sends nothing to Redis.
    "credential only": await publish(ours("Lock", "lock", { operation: "release" }), work),
    "Run Once": await publish(ours("Once", "runOnce", { key, onFailure: "retry" }), work),
    GET: await publish(redis.get(key), work),
    "GET-IF-SET": await publish(...chain, work),
    // This one also tells a finished event from a running one, as Run Once does.
    "GET-IF-SET-SET": await publish(...chain, work, redis.set(ownKey, "done", "Done")),
  };
  const ms = await race(
    mapValues(flows, (flow) => async () => () => send(flow, newItems(1)[0], 1)),
    20,
    80,
  );

  const added = (name: string) => ms[name] - ms.unguarded;
  console.log(`\nWebhook latency, ${stack.mode} mode (median of 80)`);
  for (const name of Object.keys(ms)) {
    console.log(`  ${name.padEnd(16)} ${ms[name].toFixed(1).padStart(6)} ms   adds ${added(name).toFixed(1)}`);
  }
  for (const rival of ["GET-IF-SET", "GET-IF-SET-SET"]) {
    console.log(
      `  Run Once adds ${(added("Run Once") / added(rival)).toFixed(2)} of what ${rival} adds (target: 0.25)`,
    );
  }
}
