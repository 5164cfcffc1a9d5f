// What the set-ups share.
import { setTimeout as sleep } from "node:timers/promises";
import { isInSync, until } from "../../support/cluster.js";
import type { TestRedis } from "../../support/redis.js";
import type { Seat } from "../clients.js";
import { LEASE } from "../common.js";
import { type Fault, flushScripts, memoryFaults, type Random, restart } from "../faults.js";

export interface Setup {
  url: string;
  /** Every port that a client may connect to. */
  ports: number[];
  /** For `connect`. */
  options?: object;
  faults: Record<string, Fault<Seat[]>>;
  stop(): Promise<void>;
}

/** Redis writes its log before it answers, and the kernel keeps that when only Redis is killed. */
export const DURABLE = ["--appendonly", "yes", "--appendfsync", "no", "--auto-aof-rewrite-percentage", "0"];

export function onPrimaries(primaries: () => Promise<TestRedis[]>): Setup["faults"] {
  const entries = Object.entries(memoryFaults).map(([name, fault]) => [
    name,
    async (_: Seat[], random: Random) => fault(random.pick(await primaries()), random),
  ]);
  return {
    ...Object.fromEntries(entries),
    "script cache emptied": async (seats, random) => flushScripts(await primaries(), seats, random),
  };
}

/** Clients count a primary's replicas once a second. */
export async function untilReplicated(replicas: TestRedis[]) {
  for (const replica of replicas) await until("a replica is in sync", () => isInSync(replica));
  await sleep(1200);
}

export async function frozenDuring(node: TestRedis, pause: () => Promise<unknown>) {
  process.kill(node.pid(), "SIGSTOP");
  await pause().finally(() => process.kill(node.pid(), "SIGCONT"));
}

export async function killReplica(replica: TestRedis, random: Random) {
  await replica.kill();
  await sleep(random.between(LEASE, 4 * LEASE));
  await restart(replica);
}

export const isPrimary = async (node: TestRedis) => (await node.client.role())[0] === "master";
