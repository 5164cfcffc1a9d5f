import { setTimeout as sleep } from "node:timers/promises";
import { isInSync, until } from "../../support/cluster.js";
import { startProxy } from "../../support/proxy.js";
import type { TestRedis } from "../../support/redis.js";
import { startSentinel } from "../../support/sentinel.js";
import { LEASE, LONG_LEASE } from "../common.js";
import { restart } from "../faults.js";
import { DURABLE, frozenDuring, isPrimary, killReplica, onPrimaries, type Setup, untilReplicated } from "./servers.js";

const USUAL_INFO_PERIOD = 10_000;

export async function sentinel({ replicas, minReplicas }: { replicas: number; minReplicas: number }): Promise<Setup> {
  const group = await startSentinel({ replicas, args: DURABLE });
  const allBut = (primary: TestRedis) => group.nodes.filter((node) => node !== primary);
  let longWorkCount = 0;

  async function follow(port: number, followers: TestRedis[]) {
    for (const { client } of followers) await client.replicaof("127.0.0.1", port);
  }

  async function isSettledOn(primary: TestRedis) {
    for (const replica of allBut(primary)) if (!(await isInSync(replica))) return false;
    for (const { client } of group.sentinels) {
      const state = String(await client.call("SENTINEL", "MASTER", group.service));
      if (!state.includes(`port,${primary.port},`) || !state.includes("flags,master,link")) return false;
    }
    return true;
  }

  /** How often the Sentinels ask the servers for their roles. Before Redis 7 that cannot be changed. */
  const lookEvery = (ms: number) =>
    Promise.allSettled(group.sentinels.map(({ client }) => client.call("SENTINEL", "DEBUG", "INFO-PERIOD", ms)));

  /** Sentinel would do this by itself, ten seconds later. On a busy machine it may fail over once more meanwhile. */
  async function regroup() {
    let followed: TestRedis | undefined;
    await until("the servers and the Sentinels agree", async () => {
      const primary = await group.primary();
      if (primary !== followed) await follow(primary.port, allBut(primary));
      followed = primary;
      return isSettledOn(primary);
    });
    // A Sentinel that last saw a server as a stray primary would undo that server's next promotion.
    await lookEvery(200);
    await untilReplicated(allBut(followed));
    await lookEvery(USUAL_INFO_PERIOD);
  }

  /** Sooner than the Sentinels would notice its death, so that leases which it renewed last have not yet run out. */
  function replaceAtOnce(dead: TestRedis) {
    return until("another is promoted", async () => {
      if ((await group.primary()) !== dead) return true;
      await group.sentinels[0].client.call("SENTINEL", "FAILOVER", group.service);
      return false;
    });
  }

  /** Counts from the promotion itself, which the Sentinels report up to a second or two later. */
  async function stepDownAfter(ms: number, old: TestRedis) {
    let promoted: TestRedis | undefined;
    await until("another is promoted", async () => {
      for (const node of allBut(old)) if (await isPrimary(node)) promoted = node;
      return promoted !== undefined;
    });
    await sleep(ms);
    await old.client.replicaof("127.0.0.1", promoted.port);
  }

  const faults: Setup["faults"] = {
    ...onPrimaries(async () => [await group.primary()]),
    async "Sentinel failover, primary killed"() {
      const old = await group.primary();
      await old.kill();
      await until("another is promoted", async () => (await group.primary()) !== old);
      await restart(old);
      await regroup();
    },
    /** It wakes as a second primary, with requests waiting on its sockets. */
    async "Sentinel failover, primary frozen"() {
      const old = await group.primary();
      await frozenDuring(old, () => until("another is promoted", async () => (await group.primary()) !== old));
      await sleep(LEASE);
      await regroup();
    },
    async "replica killed"(_, random) {
      await killReplica(random.pick(allBut(await group.primary())), random);
      await regroup();
    },
    async "Sentinel failover, planned"() {
      await group.failOver();
      await sleep(LEASE);
      await regroup();
    },
    /**
     * One client hears nothing of it, and goes on with the old primary. Without `minReplicas` it may take that for a
     * primary whose replica has died after a few seconds, so there the old one steps down before.
     */
    async "Sentinel failover, two primaries"(seats, random) {
      const { proxies } = random.pick(seats);
      const old = await group.primary();
      for (const { port } of group.sentinels) proxies.get(port).silence();
      await Promise.all([group.failOver(), stepDownAfter(minReplicas > 0 ? 4 * LEASE : 2 * LEASE, old)]);
      for (const { port } of group.sentinels) proxies.get(port).silence(false);
      await regroup();
    },
    /** The new primary has none of the last renewals, and their owner cannot reach it to find that out. */
    async "Sentinel failover, replica link silent"(seats, random) {
      const old = await group.primary();
      const [owner, ...rivals] = random.shuffled(seats);
      const key = `long${longWorkCount++}`;
      const waysToReplicas = allBut(old).map(({ port }) => owner.proxies.get(port));
      const link = await startProxy(old.port);
      try {
        owner.tell("start long work", { key });
        // Only for this fault, since the Sentinels would in time point the replicas back at the primary's own port.
        await follow(link.port, allBut(old));
        await untilReplicated(allBut(old));
        link.silence();
        await sleep(LONG_LEASE + random.below(LEASE / 2));
        for (const proxy of waysToReplicas) proxy.refuse();
        await old.kill();
      } finally {
        await link.stop();
      }
      const lastLeaseEnded = sleep(LONG_LEASE);
      for (const seat of rivals) seat.tell("start long work", { key });
      await replaceAtOnce(old);
      await restart(old);
      await regroup();
      await lastLeaseEnded;
      for (const proxy of waysToReplicas) proxy.refuse(false);
      for (const seat of seats) seat.tell("end long work");
    },
  };
  const ports = [...group.nodes, ...group.sentinels].map(({ port }) => port);
  return { url: group.url, ports, options: { minReplicas }, faults, stop: group.stop };
}
