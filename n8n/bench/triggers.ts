// From a message in Redis to the work that it starts, beside n8n's own Redis Trigger, which listens to channels only.
import { times } from "../test/support/guards.js";
import type { Stack } from "../test/support/stack.js";
import { type Node, node, ours, workflow } from "../test/support/workflow.js";
import { mapValues, race } from "./race.js";
import { redisNodes } from "./rivals.js";

export async function triggers(stack: Stack) {
  const { credentials } = await redisNodes(stack);
  const { client } = stack.redis;
  async function listening(trigger: Node, send: () => Promise<unknown>) {
    const work = stack.work((call) => call.finish());
    await stack.publish(workflow([trigger, work.node()]));
    return () => send().then(work.next);
  }
  const our = (parameters: object) => ours("On", "redisMessagingTrigger", { concurrency: 20, ...parameters });
  const theirs = node("On", "redisTrigger", { channels: "theirs" }, { credentials });
  const senders = {
    "List value": await listening(our({ list: "values" }), () => client.lpush("values", "x")),
    "Channel message": await listening(our({ source: "channel", channel: "ours" }), () => client.publish("ours", "x")),
    "Redis Trigger": await listening(theirs, () => client.publish("theirs", "x")),
  };

  for (const [count, rounds] of [
    [1, 25],
    [20, 3],
  ]) {
    const ms = await race(
      mapValues(senders, (sendOne) => async () => () => Promise.all(times(count, sendOne))),
      2,
      rounds,
    );
    console.log(`\n${count} at once, until the work of each has started: median of ${rounds}`);
    for (const name of Object.keys(ms)) console.log(`  ${name.padEnd(16)} ${ms[name].toFixed(1).padStart(7)} ms`);
  }
}
