// Every feature on one server, on Sentinel and on Cluster, always as an ACL user with just the documented rules.
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect, type Guard } from "../../src/index.js";
import { documentedRules } from "../support/acl.js";
import { isInSync, startCluster, until } from "../support/cluster.js";
import { collect } from "../support/guard.js";
import { startRedis, type TestRedis } from "../support/redis.js";
import { startSentinel } from "../support/sentinel.js";
import { SOON } from "../support/service.js";
import { TOUR_RULES, tourCommandLine, tourLibrary, tourService } from "../support/tour.js";

const USER = ["--user", "onceguard", "on", ">secret", ...documentedRules(), ...TOUR_RULES];

/** The tests that all set-ups share. Returns the servers, and the way to open guards on them. */
function useServers<Servers extends { url: string; nodes: TestRedis[]; stop(): unknown }>(
  start: () => Promise<Servers>,
) {
  const use = { servers: undefined as Servers, warnings: [] as string[], open };
  const url = () => use.servers.url.replace("://", "://onceguard:secret@");
  let namespaces = 0;

  async function open(options = {}) {
    const onWarning = ({ code }) => use.warnings.push(code);
    const guard = await connect(url(), { namespace: `tour${namespaces++}`, timeout: "20s", onWarning, ...options });
    onTestFinished(() => guard.close({ wait: "1s" }));
    return guard;
  }

  beforeAll(async () => {
    use.servers = await start();
  });
  afterAll(() => use.servers.stop());
  // Scripts forgive some refusals, so only the server knows of all.
  afterEach(async () => {
    for (const { client } of use.servers.nodes.filter((node) => node.client.status !== "reconnecting")) {
      expect(await client.acl("LOG")).toEqual([]);
    }
    expect(use.warnings.splice(0)).not.toContain("DATA_LOST");
  });

  test("the library", async () => tourLibrary(await open(), "plain"));
  test("the command line", async () => tourCommandLine(url(), await open()));
  test("the service", async () => void (await tourService(await open())));
  return use;
}

/** Finishes keys without a pause while `disturb` runs. No call may fail, and no key may run twice, then or afterwards. */
async function expectToRideOut(guard: Guard, disturb: () => Promise<unknown>) {
  const runs: number[] = [];
  let [keys, isOver] = [0, false];
  const run = (key: number) => guard.once(["ride", key], () => runs.push(key));
  const caller = async () => {
    while (!isOver && keys < 200_000) expect(await run(keys++)).toMatchObject({ status: "ran" });
  };
  await run(keys++);
  const disturbance = disturb().finally(() => {
    isOver = true;
  });
  await Promise.all([disturbance, ...Array.from({ length: 4 }, caller)]);
  await Promise.all(Array.from({ length: keys }, (_, key) => run(key)));
  expect(runs).toHaveLength(keys);
  expect(await collect(guard.audit.read({ action: "once.complete", prefix: '["ride"' }))).toHaveLength(keys);
}

test("the documented rules have every command of every script, also those of rare operations", () => {
  const scripts = readdirSync("src", { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".lua"));
  const source = scripts.map((name) => readFileSync(`src/${name}`, "utf8")).join("");
  const used = [...source.matchAll(/call\('(\w+)'/g)].map(([, command]) => `+${command.toLowerCase()}`);
  const allowed = documentedRules().map((rule) => rule.split("|")[0]);
  expect(used).toContain("+hmget");
  expect(used.filter((command) => !allowed.includes(command))).toEqual([]);
});

describe("one server", () => {
  useServers(async () => {
    const redis = await startRedis(USER);
    return { ...redis, nodes: [redis] };
  });
});

describe("Sentinel", () => {
  const use = useServers(async () => {
    const group = await startSentinel({ args: USER });
    for (const { client } of group.sentinels) {
      await client.acl("SETUSER", "watcher", "on", ">secret", ...documentedRules("sentinel"));
    }
    return { ...group, url: `${group.url}?sentinelUser=watcher&sentinelPassword=secret` };
  });
  afterEach(async () => {
    for (const { client } of use.servers.sentinels) expect(await client.acl("LOG")).toEqual([]);
  });

  test("the gateway answers 200 only once the replica has the event", async () => {
    const api = await tourService(await use.open({ timeout: "1s" }));
    const replica = use.servers.nodes[1];
    process.kill(replica.pid(), "SIGSTOP");
    const answer = await api.hook("in", '{"id":"new"}').finally(() => process.kill(replica.pid(), "SIGCONT"));
    expect(answer.status).toBe(503);
    await expect.poll(async () => (await api.hook("in", '{"id":"new"}')).status, SOON).toBe(200);
  });

  test("a planned failover loses nothing, and every feature goes on", async () => {
    const guard = await use.open();
    await tourLibrary(guard, "before");
    await expectToRideOut(guard, () => use.servers.failOver());
    await tourLibrary(guard, "after");
  });
});

describe("Cluster", () => {
  const use = useServers(() => startCluster({ replicas: 1, args: USER }));

  /** The hashes of records that each primary has of this namespace. */
  async function recordsByPrimary({ namespace }: Guard) {
    const found = [];
    for (const { client } of use.servers.nodes) {
      if ((await client.role())[0] !== "master") continue;
      const keys = await client.keys(`onceguard:{${namespace}:*}:records:3`);
      const sizes = await Promise.all(keys.map((key) => client.hlen(key)));
      found.push({ keys, count: sizes.reduce((sum, size) => sum + size, 0) });
    }
    return found;
  }

  test("100,000 keys spread within 25% over the primaries, and their log reads as one", async () => {
    const guard = await use.open();
    for (let from = 0; from < 100_000; from += 5000) {
      await Promise.all(Array.from({ length: 5000 }, (_, n) => guard.once(`order-${from + n}`, () => n)));
    }
    const shares = (await recordsByPrimary(guard)).map(({ count }) => (count * 3) / 100_000);
    expect(shares).toHaveLength(3);
    for (const share of shares) expect(Math.abs(share - 1)).toBeLessThan(0.25);

    const events = await collect(guard.audit.read());
    expect(new Set(events.map(({ key, outcome }) => `${key} ${outcome}`)).size).toBe(200_000);
    expect(new Set(events.map(({ id }) => id)).size).toBe(events.length);
    expect(events.every(({ time }, index) => index === 0 || events[index - 1].time <= time)).toBe(true);
  });

  test("moving every partition loses nothing, and a follower of the log misses nothing", async () => {
    const guard = await use.open();
    await tourLibrary(guard, "before");
    const [followed, leave] = [[], new AbortController()];
    const following = (async () => {
      for await (const { id } of guard.audit.read({ since: 0, follow: true, signal: leave.signal })) followed.push(id);
    })();
    const partitions = (await recordsByPrimary(guard)).flatMap(({ keys }) => keys);
    await expectToRideOut(guard, async () => {
      for (const key of partitions) await use.servers.moveSlot(await use.servers.slotOf(key));
    });
    await tourLibrary(guard, "after");
    const logged = (await collect(guard.audit.read())).map(({ id }) => id);
    await expect.poll(() => followed.length, SOON).toBeGreaterThanOrEqual(logged.length);
    leave.abort();
    await following;
    expect(followed.sort()).toEqual(logged.sort());
  });

  test("a step that empties a key is not cut in half by a slot that is moving", async () => {
    const guard = await use.open({ partitions: 1 });
    // After this, every key that a lock's script names exists, and so Redis would let the script start.
    await guard.lock.release("a", (await guard.lock.claim("a")).token);
    const { token } = await guard.lock.claim("a");
    const waiter = guard.lock("a", () => "served", { wait: "20s" });
    await expect.poll(() => guard.lock.inspect("a"), SOON).toMatchObject({ waiting: 1 });

    const slot = await use.servers.slotOf(`{${guard.namespace}:0}`);
    const source = await use.servers.primaryOf(`{${guard.namespace}:0}`);
    const target = (await Promise.all(["a", "b"].map(use.servers.primaryOf))).find((node) => node !== source);
    await source.client.cluster("SETSLOT", slot, "MIGRATING", await target.client.cluster("MYID"));
    const outcomes = Promise.all([guard.lock.release("a", token), waiter]);
    await Promise.race([outcomes, sleep(500)]).finally(() => source.client.cluster("SETSLOT", slot, "STABLE"));
    expect(await outcomes).toMatchObject([{ status: "released" }, { value: "served" }]);
  });

  test("a planned failover and a killed primary lose nothing, and every feature goes on", async () => {
    const guard = await use.open();
    await tourLibrary(guard, "before");
    await expectToRideOut(guard, async () => {
      const first = await use.servers.primaryOf("jobs-after");
      const second = await use.servers.failOver(first);
      await until("the old primary follows", () => isInSync(first));
      await until("it has every write", async () => (await second.client.wait(1, 100)) === 1);
      // A guard takes up to a second to notice a replica.
      await sleep(1200);
      await second.kill();
      await until("it is promoted again", async () => (await first.client.role())[0] === "master");
    });
    await tourLibrary(guard, "after");
    // One primary has no replica now. Finding that out stalls a moment, so it must not be found out for each slot.
    expect(use.warnings.filter((code) => code === "NOT_REPLICATED")).toHaveLength(1);
  });
});
