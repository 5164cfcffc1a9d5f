import { setTimeout as sleep } from "node:timers/promises";
import { startCluster, until } from "../../support/cluster.js";
import type { TestRedis } from "../../support/redis.js";
import { LEASE, QUEUE } from "../common.js";
import { type Random, restart } from "../faults.js";
import { DURABLE, frozenDuring, isPrimary, killReplica, onPrimaries, type Setup, untilReplicated } from "./servers.js";

export async function cluster(): Promise<Setup> {
  const shards = await startCluster({ replicas: 1, args: DURABLE });

  async function primaries() {
    const roles = await Promise.all(shards.nodes.map(isPrimary));
    return shards.nodes.filter((_, index) => roles[index]);
  }
  const somePrimary = async (random: Random): Promise<TestRedis> => random.pick(await primaries());

  async function settle(old: TestRedis) {
    await untilReplicated([old]);
    for (const { client } of shards.nodes) {
      await until("the nodes agree", async () => !String(await client.cluster("NODES")).includes("fail"));
    }
  }

  return {
    url: `redis://${shards.nodes.map(({ port }) => `127.0.0.1:${port}`)}`,
    ports: shards.nodes.map(({ port }) => port),
    stop: shards.stop,
    faults: {
      ...onPrimaries(primaries),
      async "Cluster failover, primary killed"(_, random) {
        const old = await somePrimary(random);
        const replica = await shards.replicaOf(old);
        await old.kill();
        await until("its replica is promoted", () => isPrimary(replica));
        await restart(old);
        await settle(old);
      },
      async "Cluster failover, primary frozen"(_, random) {
        const old = await somePrimary(random);
        const replica = await shards.replicaOf(old);
        await frozenDuring(old, () => until("its replica is promoted", () => isPrimary(replica)));
        await settle(old);
      },
      async "replica killed"(_, random) {
        const replica = await shards.replicaOf(await somePrimary(random));
        await killReplica(replica, random);
        await settle(replica);
      },
      async "Cluster failover, planned"(_, random) {
        const old = await somePrimary(random);
        await shards.failOver(old);
        await settle(old);
      },
      /** Moves the list and a few of the slots that hold our keys, and leaves each half moved for a moment. */
      async resharding(_, random) {
        const nodes = await primaries();
        const ours = (await Promise.all(nodes.map(({ client }) => client.keys("onceguard:*:leases")))).flat();
        for (const key of [QUEUE, ...random.shuffled(ours).slice(0, 3)]) {
          const source = await shards.primaryOf(key);
          const target = random.pick(nodes.filter((node) => node !== source));
          await shards.moveSlot(await shards.slotOf(key), target, () => sleep(random.below(LEASE / 3)));
        }
      },
    },
  };
}
