import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Connection } from "../../src/core/redis/connection.js";
import { connect } from "../../src/index.js";
import { startCluster, type TestCluster } from "../support/cluster.js";

const PATIENTLY = { timeout: 60_000 };
let cluster: TestCluster;
beforeAll(async () => {
  cluster = await startCluster({ replicas: 1 });
});
afterAll(() => cluster.stop());

async function open(address = cluster.url) {
  const connection = await Connection.open(address, { timeout: "30s" });
  onTestFinished(() => connection.close());
  return connection;
}

async function listen(connection: Connection, channel: string, kind: "channel" | "sharded") {
  const heard: string[] = [];
  const events = { onMessage: (text: string) => heard.push(text), onDown() {}, onUp: () => heard.push("up") };
  await connection.subscribe([channel], events, kind);
  return heard;
}

test("the whole Cluster is found from one replica, and commands go straight to their node", async () => {
  const connection = await open(cluster.nodes.at(-1)?.url);
  expect(connection.isCluster).toBe(true);
  expect(await connection.slotRanges()).toEqual([[[0, 5460]], [[5461, 10921]], [[10922, 16383]]]);
  expect((await connection.info()).map(({ role }) => role)).toEqual(["master", "master", "master"]);
  const [sha] = await connection.callPrimaries("SCRIPT", ["LOAD", "return redis.call('INCR', KEYS[1])"]);
  for (let index = 0; index < 30; index++) {
    expect(await connection.call("EVALSHA", [sha as string, 1, `k${index}`])).toBe(1);
    expect(await connection.call("XRANGE", [`s${index}`, "-", "+"])).toEqual([]);
  }
  expect(await connection.call("TIME", [])).toHaveLength(2);
  for (const { client } of cluster.nodes) expect(await client.info("errorstats")).not.toContain("MOVED");
  await expect(open(`${cluster.url}/1`)).rejects.toMatchObject({ code: "INVALID_ADDRESS" });
});

test("a publisher counts a listener, whichever node each started from", async () => {
  const [listener, publisher] = [await open(cluster.nodes[1]?.url), await open()];
  for (const channel of ["a", "b", "c"]) {
    await listen(listener, channel, "channel");
    expect(await publisher.call("PUBLISH", [channel, "x"])).toBe(1);
  }
});

test("WAIT follows its write to the same node", async () => {
  const connection = await open();
  for (const key of ["a", "b", "c"]) {
    const outcome = await connection.callReplicated("SET", [key, "x"], { replicas: 1, waitMs: 20_000 });
    expect(outcome).toEqual({ reply: "OK", acknowledged: 1 });
  }
});

test("pushes keep their order and are not doubled while their slot moves back and forth", async () => {
  const guard = await connect(cluster.url, { timeout: "30s" });
  onTestFinished(() => guard.close());
  const list = guard.list("moving");
  const slot = await cluster.slotOf("moving");
  const home = await cluster.primaryOf("moving");
  const sent: string[] = [];
  async function pushSome() {
    const values = Array.from({ length: 200 }, (_, index) => String(sent.length + index));
    sent.push(...values);
    const rows = await list.push(values, { batchSize: 5 });
    expect(rows.filter(({ isSuccess }) => !isSuccess)).toEqual([]);
  }
  for (let move = 0; move < 6; move++) {
    let moved = false;
    const moving = cluster.moveSlot(slot, move % 2 ? home : undefined).finally(() => {
      moved = true;
    });
    while (!moved && sent.length < 200_000) await pushSome();
    await moving;
  }
  await cluster.moveSlot(slot, undefined, pushSome);
  expect(await list.pop({ max: sent.length + 1 })).toEqual(sent);
});

test("a sharded subscription follows its slot", async ({ skip }) => {
  const connection = await open();
  skip((await cluster.nodes[0]?.client.command("INFO", "SSUBSCRIBE"))?.[0] === null, "needs Redis 7");
  const heard = await listen(connection, "shard", "sharded");
  await cluster.moveSlot(await cluster.slotOf("shard"));
  await expect.poll(() => heard, PATIENTLY).toEqual(["up"]);
  expect(await connection.call("SPUBLISH", ["shard", "after"])).toBe(1);
  await expect.poll(() => heard, PATIENTLY).toEqual(["up", "after"]);
});

test("a planned failover is followed", async () => {
  const connection = await open();
  await connection.call("SET", ["planned", "before"]);
  const promoted = await cluster.failOver(await cluster.primaryOf("planned"));
  await expect.poll(() => connection.call("SET", ["planned", "after"]), PATIENTLY).toBe("OK");
  await expect.poll(() => promoted.client.get("planned"), PATIENTLY).toBe("after");
});

test("when the only node in the address is killed, commands and subscriptions move to its replica", async () => {
  const primary = await cluster.primaryOf("a");
  const connection = await open(primary.url);
  await connection.callReplicated("SET", ["a", "kept"], { replicas: 1, waitMs: 20_000 });
  const heard = await listen(connection, "a", "channel");
  await primary.kill();
  await expect.poll(() => connection.call("GET", ["a"]), PATIENTLY).toBe("kept");
  await expect.poll(() => heard, PATIENTLY).toEqual(["up"]);
  await connection.call("PUBLISH", ["a", "after"]);
  await expect.poll(() => heard, PATIENTLY).toEqual(["up", "after"]);
});
