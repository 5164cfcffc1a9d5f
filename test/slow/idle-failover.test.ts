// A resting consumer looks once a minute, so one that missed the failover would not be in time here.
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished, test } from "vitest";
import { connect } from "../../src/index.js";
import { startCluster } from "../support/cluster.js";
import { soon } from "../support/queue.js";
import type { TestRedis } from "../support/redis.js";
import { startSentinel } from "../support/sentinel.js";

async function restingOn(nodes: TestRedis[]) {
  let found: TestRedis | undefined;
  await soon(async () => {
    for (const node of nodes) if (/flags=b .*cmd=xread/.test(String(await node.client.client("LIST")))) found = node;
    return found !== undefined;
  }).toBe(true);
  await sleep(1200);
  return found as TestRedis;
}

async function check(url: string, nodes: TestRedis[], failOver: (primary: TestRedis) => Promise<unknown>) {
  const guard = await connect(url, { onWarning() {} });
  onTestFinished(() => guard.close({ wait: "100ms" }));
  const bodies: string[] = [];
  await guard.route("r").consume(({ body }) => void bodies.push(String(body)));

  const old = await restingOn(nodes);
  await failOver(old);
  await restingOn(nodes.filter((node) => node !== old));
  // Only the audit log can tell the consumer now.
  for (const { client } of nodes) await client.call("ACL", "SETUSER", "default", "-publish");
  await guard.route("r").accept({ ids: ["1"], head: "", body: Buffer.from("after") });
  await soon(() => bodies).toEqual(["after"]);
}

test("a resting consumer follows a Sentinel's failover", async () => {
  const group = await startSentinel();
  onTestFinished(() => group.stop());
  await check(group.url, group.nodes, () => group.failOver());
});

test("a resting consumer follows a Cluster's failover", async () => {
  const cluster = await startCluster({ replicas: 1 });
  onTestFinished(() => cluster.stop());
  await check(cluster.url, cluster.nodes, (primary) => cluster.failOver(primary));
});
