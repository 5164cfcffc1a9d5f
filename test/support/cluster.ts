import { setTimeout as sleep } from "node:timers/promises";
import type { Certificate } from "./certificates.js";
import { startRedis, type TestRedis } from "./redis.js";

const SLOTS = 16_384;

/** Like `expect.poll`, for code that also runs outside a test. */
export async function until(what: string, holds: () => Promise<boolean>, ms = 60_000) {
  for (const deadline = Date.now() + ms; !(await holds().catch(() => false)); await sleep(50)) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting until ${what}.`);
  }
}

/** Without this, a new replica waits five seconds for its first copy. */
export const QUICK_SYNC = ["--repl-diskless-sync-delay", "0"];

export async function isInSync(replica: TestRedis) {
  return (await replica.client.info("replication")).includes("master_link_status:up");
}

export type TestCluster = Awaited<ReturnType<typeof startCluster>>;

/** A real Cluster on loopback. `replicas` is per primary; `args` go to every node. */
export async function startCluster({
  primaries = 3,
  replicas = 0,
  args = [] as string[],
  certificate = undefined as Certificate | undefined,
} = {}) {
  const nodes: TestRedis[] = [];
  const ids = new Map<TestRedis, string>();
  for (let index = 0; index < primaries * (1 + replicas); index++) {
    const node = await startNode(args, certificate);
    nodes.push(node);
    ids.set(node, await node.client.cluster("MYID"));
  }
  const idOf = (node: TestRedis) => ids.get(node) as string;
  const first = nodes[0] as TestRedis;

  for (const [index, node] of nodes.slice(0, primaries).entries()) {
    const [from = 0, to = 0] = [index, index + 1].map((edge) => Math.floor((edge * SLOTS) / primaries));
    await node.client.cluster("ADDSLOTS", ...Array.from({ length: to - from }, (_, offset) => from + offset));
    await node.client.cluster("SET-CONFIG-EPOCH", index + 1);
  }
  for (const [index, node] of nodes.entries()) {
    for (const other of nodes.slice(0, index)) await node.client.cluster("MEET", "127.0.0.1", other.port);
  }
  for (const [index, node] of nodes.slice(primaries).entries()) {
    const primary = idOf(nodes[index % primaries] as TestRedis);
    await until("a replica follows", async () => (await node.client.cluster("REPLICATE", primary)) === "OK");
  }
  for (const node of nodes.slice(primaries)) await until("a replica is in sync", () => isInSync(node));
  for (const node of nodes) {
    await until("the Cluster is up", async () => {
      const known = String(await node.client.cluster("NODES")).match(/slave/g) ?? [];
      return known.length === primaries * replicas && (await node.client.cluster("INFO")).includes("cluster_state:ok");
    });
  }

  const running = () => nodes.filter((node) => node.client.status === "ready");
  const slotOf = async (key: string) => Number(await running()[0]?.client.cluster("KEYSLOT", key));

  /** The primary of a slot, then its replicas. */
  async function shardOf(slot: number) {
    const ranges = (await running()[0]?.client.cluster("SLOTS")) ?? [];
    const [, , ...members] = ranges.find(([from, to]) => from <= slot && slot <= to) ?? [];
    return members.map((member) => nodes.find(({ port }) => port === member[1])) as [TestRedis, ...TestRedis[]];
  }

  async function replicaOf(primary: TestRedis) {
    for (const node of running()) {
      if ((await node.client.info("replication")).includes(`master_port:${primary.port}\r`)) return node;
    }
    throw new Error("That primary has no replica.");
  }

  /** Moves a slot and its keys to another primary. `midway` runs once the keys have moved but the slot has not. */
  async function moveSlot(slot: number, to?: TestRedis, midway?: () => Promise<unknown>) {
    const [source] = await shardOf(slot);
    const target = to ?? (await shardOf((slot + SLOTS / 2) % SLOTS))[0];
    if (source === target) return;
    await target.client.cluster("SETSLOT", slot, "IMPORTING", idOf(source));
    await source.client.cluster("SETSLOT", slot, "MIGRATING", idOf(target));
    for (;;) {
      const keys = await source.client.cluster("GETKEYSINSLOT", slot, 100);
      if (keys.length === 0) break;
      await source.client.call("MIGRATE", "127.0.0.1", target.port, "", 0, 10_000, "KEYS", ...keys);
    }
    await midway?.();
    for (const node of new Set([target, source, ...running()])) {
      // Replicas refuse this, and learn from their primary.
      await node.client.cluster("SETSLOT", slot, "NODE", idOf(target)).catch(() => {});
    }
    // A move that starts before this one's epoch has spread can leave the slot with no owner.
    await until("all nodes have heard of the move", async () => {
      const views = await Promise.all(running().map(({ client }) => client.cluster("NODES")));
      const lines = views.map((view) =>
        String(view)
          .split("\n")
          .find((line) => line.startsWith(idOf(target))),
      );
      return new Set(lines.map((line) => line?.split(" ")[6])).size === 1;
    });
  }

  return {
    /** One node only: the others must be discovered. */
    url: first.url,
    nodes,
    slotOf,
    primaryOf: async (key: string) => (await shardOf(await slotOf(key)))[0],
    replicaOf,
    moveSlot,
    /** A planned failover. Resolves with the new primary. For an unplanned one, `kill()` the primary. */
    async failOver(primary: TestRedis) {
      const replica = await replicaOf(primary);
      await replica.client.cluster("FAILOVER");
      await until("the replica is promoted", async () => (await replica.client.role())[0] === "master");
      return replica;
    },
    async stop() {
      await Promise.all(nodes.map((node) => node.stop()));
    },
  };
}

/** A node also listens 10,000 ports above its own, which may be out of range or taken. */
async function startNode(args: string[], certificate?: Certificate): Promise<TestRedis> {
  const settings = ["--cluster-enabled", "yes", "--cluster-node-timeout", "2000", ...QUICK_SYNC, ...args];
  for (let attempt = 1; ; attempt++) {
    try {
      return await startRedis(settings, certificate);
    } catch (error) {
      if (attempt === 20) throw error;
    }
  }
}
