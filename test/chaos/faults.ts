// The faults that need no particular set-up. Each breaks something for a while and resolves once that is mended.
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../support/cluster.js";
import type { TestRedis } from "../support/redis.js";
import type { Seat } from "./clients.js";
import { LEASE, now, type randomFrom } from "./common.js";

export type Random = ReturnType<typeof randomFrom>;
export type Span = { from: number; to: number };

/** What a fault tells the checks about itself. */
export interface Effect {
  /** When no request could possibly be answered. */
  outage?: Span;
  /** When no thread of the client ran. */
  freeze?: Span;
  /** Only the client's main thread stood still. */
  isBlock?: boolean;
  /** It is no reason to lose a lease. */
  sparesLeases?: boolean;
}

export type Fault<Target> = (target: Target, random: Random) => Promise<Effect | undefined>;

/** From well within a lease to well past it. */
export const someWhile = (random: Random) => sleep(random.between(LEASE / 5, LEASE * 2));

export async function spanOf(pause: Promise<unknown>) {
  const from = now();
  await pause;
  return { from, to: now() };
}

/** Loses several requests or replies of scripts, since a resend can be lost as well. */
const lose =
  (what: "request" | "reply"): Fault<Seat> =>
  async ({ proxies }, random) => {
    for (let left = 2 + random.below(6); left > 0; left--) {
      const sprung = [...proxies.values()].map((proxy) => proxy.loseNext(what, "EVAL"));
      await Promise.race([...sprung, sleep(LEASE / 2)]);
      await sleep(random.below(60));
    }
    // Disarms the traps that no request has sprung.
    for (const proxy of proxies.values()) void proxy.loseNext(what, "\0 nothing \0");
  };

const block =
  (shortest: number, isInWork: boolean): Fault<Seat> =>
  async (seat, random) => {
    await seat.ask("block", "unblocked", { ms: random.between(shortest, 3 * LEASE), isInWork });
    return { isBlock: true, sparesLeases: true };
  };

export const blocks: Record<string, Fault<Seat>> = {
  "event loop blocked": block(LEASE / 2, false),
  "event loop blocked by work": block(1.5 * LEASE, true),
};

export const clientFaults: Record<string, Fault<Seat>> = {
  ...blocks,
  async "client killed"(seat, random) {
    await seat.kill();
    await sleep(random.below(LEASE / 2));
    await seat.start();
  },
  async "client frozen"(seat, random) {
    seat.signal("SIGSTOP");
    const freeze = await spanOf(sleep(random.between(LEASE / 2, LEASE * 2.5)));
    seat.signal("SIGCONT");
    return { freeze };
  },
  "request lost": lose("request"),
  "reply lost": lose("reply"),
  async "link silent"({ proxies }, random) {
    for (const proxy of proxies.values()) proxy.silence();
    const outage = await spanOf(someWhile(random));
    for (const proxy of proxies.values()) proxy.silence(false);
    return { outage };
  },
  /** It stays wrong until the next such fault. */
  async "clock skewed"(seat, random) {
    const offset = random.pick([-1, 1]) * random.pick([LEASE * 2, 3_600_000, 400 * 86_400_000]);
    seat.tell("skew", { offset });
    await sleep(LEASE / 5);
    return { sparesLeases: true };
  },
};

export async function restart(node: TestRedis) {
  await node.start();
  await until("Redis has loaded its data", async () => (await node.client.info("persistence")).includes("\nloading:0"));
}

/** Slow replies give a client time to send more before it hears that Redis lacks the script. */
export async function flushScripts(primaries: TestRedis[], seats: Seat[], random: Random) {
  const proxies = seats.flatMap((seat) => [...seat.proxies.values()]);
  const latency = 2 + random.below(7);
  const pauses = Array.from({ length: 40 }, () => random.between(10, 60));
  for (const proxy of proxies) proxy.delay(latency);
  for (const pause of pauses) {
    await Promise.all(primaries.map(({ client }) => client.script("FLUSH")));
    await sleep(pause);
  }
  for (const proxy of proxies) proxy.delay(0);
}

async function statistic(node: TestRedis, name: string) {
  return Number(new RegExp(`^${name}:(\\d+)`, "m").exec(await node.client.info())?.[1]);
}

export const memoryFaults: Record<string, Fault<TestRedis>> = {
  async "out of memory"({ client }, random) {
    await client.config("SET", "maxmemory", 1);
    await someWhile(random);
    await client.config("SET", "maxmemory", 0);
  },
  /** A cache that shares the server fills it, under the policy that managed services start with. */
  async "eviction pressure"(node, random) {
    const { client } = node;
    const [evictedBefore, used] = [await statistic(node, "evicted_keys"), await statistic(node, "used_memory")];
    await client.config("SET", "maxmemory-policy", "volatile-lru");
    await client.config("SET", "maxmemory", used + 1_000_000);
    const keys: string[] = [];
    const endAt = now() + random.between(LEASE / 2, LEASE * 1.5);
    await until("keys are evicted", async () => {
      // On a Cluster, this node takes its share of them.
      const more = Array.from({ length: 40 }, (_, index) => `cache:${keys.length + index}`);
      keys.push(...more);
      await Promise.allSettled(more.map((key) => client.set(key, "x".repeat(16_000), "EX", 600)));
      return now() > endAt && (await statistic(node, "evicted_keys")) > evictedBefore;
    });
    await client.config("SET", "maxmemory", 0);
    await client.config("SET", "maxmemory-policy", "noeviction");
    await Promise.allSettled(keys.map((key) => client.del(key)));
  },
};
