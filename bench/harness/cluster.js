import { setTimeout as sleep } from "node:timers/promises";
import { freePort, withRedis } from "./redis.js";

const PRIMARIES = 3;
const SLOTS = 16_384;

/** A node also listens 10,000 ports above its own, so that one has to exist. */
async function nodePort() {
  for (;;) {
    const port = await freePort();
    if (port <= 55_535) return port;
  }
}

async function join(nodes) {
  for (const [index, { client }] of nodes.entries()) {
    const [from, to] = [index, index + 1].map((edge) => Math.floor((edge * SLOTS) / nodes.length));
    await client.cluster("ADDSLOTS", ...Array.from({ length: to - from }, (_, offset) => from + offset));
    for (const { port } of nodes.slice(0, index)) await client.cluster("MEET", "127.0.0.1", port);
  }
  const deadline = Date.now() + 30_000;
  for (const { client } of nodes) {
    while (!(await client.cluster("INFO")).includes("cluster_state:ok")) {
      if (Date.now() > deadline) throw new Error("The Cluster did not come up.");
      await sleep(50);
    }
  }
}

/** Like `withRedis`, but `use` gets the nodes of a fresh Cluster with no replicas. */
export async function withCluster(use, args = [], nodes = []) {
  if (nodes.length === PRIMARIES) return join(nodes).then(() => use(nodes));
  const next = (node) => withCluster(use, args, [...nodes, node]);
  return withRedis(next, ["--cluster-enabled", "yes", ...args], await nodePort());
}
