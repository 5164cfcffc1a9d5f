import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { collect, useRedis } from "../support/guard.js";

const redis = useRedis();
const n8n = { n8nUrl: "https://n8n.example.com/" };
const run = (id: string | number) => ({ id, workflowId: "wf1" });
const item = (itemId: string | number = "42") => ({ keyPrefix: `shop:${redis.namespace()}`, itemId });
const add = (id = "1", itemId = "42") => ({
  action: "add",
  ...item(itemId),
  keySuffix: "in_progress",
  TTL: 360,
  parentExecution: run(id),
});
const finish = (id = "1") => ({
  ...add(id),
  action: "update",
  keySuffix: "completed",
  updateValue: { status: "completed" },
});
const keyOf = (suffix: string) => `${item().keyPrefix}:42:${suffix}`;

async function listen(channel = "redis-audit-log") {
  const listener = redis.server.client.duplicate();
  const messages: string[] = [];
  onTestFinished(() => listener.disconnect());
  await listener.on("message", (_, message) => messages.push(message)).subscribe(channel);
  return messages;
}

describe("add", () => {
  test("stores the template's value, and publishes its record with the link", async () => {
    const [guard, messages] = await Promise.all([redis.open(), listen()]);
    const response = await guard.track(add("7"), { ...n8n, workflowName: "Orders" });
    const url = "https://n8n.example.com/workflow/wf1/executions/7";

    expect(response).toMatchObject({ success: true, actionPerformed: "add", troubleshootExecutionUrl: url });
    const stored = JSON.parse((await redis.server.client.get(keyOf("in_progress"))) as string);
    expect(stored).toEqual({ status: "in_progress", startedAt: expect.any(String), parentExecution: run("7") });
    expect(await redis.server.client.ttl(keyOf("in_progress"))).toBeGreaterThan(300);
    await expect.poll(() => messages).toEqual([response.logMessage]);
    expect(JSON.parse(response.logMessage)).toEqual({
      timestamp: stored.startedAt,
      utilityName: "ItemTracker",
      action: "add",
      ...item(),
      fullKey: keyOf("in_progress"),
      ttl_seconds: 360,
      status: "In_Progress_Marked",
      parentExecution: run("7"),
      troubleshootExecutionUrl: url,
      workflowName: "Orders",
      WorkflowId: "wf1",
      url,
    });
  });

  test("has one winner among 50, where check-then-set has many", async () => {
    const guards = await Promise.all([redis.open(), redis.open()]);
    const ids = Array.from({ length: 50 }, (_, index) => String(index));
    const responses = await Promise.all(ids.map((id, index) => guards[index % 2].track(add(id), n8n)));
    expect(responses.filter(({ success }) => success)).toHaveLength(1);
    const winner = ids[responses.findIndex(({ success }) => success)];
    for (const loser of responses.filter(({ success }) => !success)) {
      expect(loser).toMatchObject({ status: "in_progress", heldBy: { id: winner, url: expect.stringMatching(/\d$/) } });
    }

    const { client } = redis.server;
    const naive = await Promise.all(ids.map(async (id) => !(await client.get("naive")) && client.set("naive", id)));
    expect(naive.filter(Boolean).length).toBeGreaterThan(1);
  });

  test("loses to a completed item, and leaves no key", async () => {
    const guard = await redis.open();
    await guard.track(finish());
    expect(await guard.track(add("2"))).toMatchObject({ success: false, status: "completed" });
    expect(await redis.server.client.exists(keyOf("in_progress"))).toBe(0);
  });
});

describe("update", () => {
  test("clears its own hold, and copies the error to the response and record but not to the audit log", async () => {
    const guard = await redis.open();
    await guard.track(add());
    const updateValue = { status: "error", errorMessage: "card 4111 refused", errorDetails: { list: [] } };
    const response = await guard.track({ ...finish(), keySuffix: "error", updateValue });

    expect(response).toMatchObject({ success: true, ...updateValue, inProgressCleared: true });
    expect(JSON.parse(response.logMessage)).toMatchObject({
      status: "error",
      error: { message: "card 4111 refused", details: { list: [] } },
    });
    expect(await redis.server.client.get(keyOf("error"))).toBe(JSON.stringify(updateValue));
    expect((await guard.track(add("2"))).success).toBe(true);
    const events = await collect(guard.audit.read());
    expect(events.map(({ outcome }) => outcome)).toEqual(["added", "failed", "added"]);
    expect(JSON.stringify(events)).not.toContain("card");
  });

  test("leaves the hold of another run, also one that the template wrote", async () => {
    const guard = await redis.open();
    const stored = { status: "in_progress", startedAt: "2026-01-01T00:00:00.000Z", parentExecution: run(9) };
    await redis.server.client.set(keyOf("in_progress"), `${JSON.stringify(stored)}"`, "EX", 100);

    expect(await guard.track(finish("1"))).toMatchObject({ inProgressCleared: false, heldBy: run(9) });
    const checked = await guard.track({ ...add(), action: "check" });
    expect(checked).toMatchObject({ isMember: true, state: stored, ttlRemaining: expect.closeTo(90, -2) });
    expect(await guard.track(finish("9"))).toMatchObject({ inProgressCleared: true, heldBy: null });
  });
});

test("requests in an array take effect in order, and a bad one fails alone", async () => {
  const [guard, messages] = await Promise.all([redis.open(), listen("own")]);
  await redis.server.client.rpush(`${item().keyPrefix}:list:in_progress`, "a");
  const check = { ...add(), action: "check" };
  const remove = { ...add(), action: "delete" };
  const bad = [add("1", ""), { ...add(), action: "upsert" }, { ...remove, itemId: "list" }];
  const responses = await guard.track([check, add(), add(), ...bad, check, remove, check], { channel: "own" });

  expect(responses.map((each) => each.error?.message ?? JSON.parse(each.logMessage).status)).toEqual([
    "Item_Not_Found",
    "In_Progress_Marked",
    "Already_In_Progress",
    expect.stringContaining("itemId"),
    expect.stringContaining('"upsert"'),
    expect.stringContaining("WRONGTYPE"),
    "Item_Found",
    "Tracking_Removed",
    "Item_Not_Found",
  ]);
  expect(responses[0]).toMatchObject({ isMember: false, state: null, ttlRemaining: null });
  await expect.poll(() => messages).toEqual(responses.flatMap((each) => each.logMessage ?? []));
});

test("reads inputs as n8n sends them", async () => {
  const guard = await redis.open();
  const parentExecution = JSON.stringify(run(5), null, 2);
  const loose = { ...item(42), action: " Add ", keySuffix: "in_progress", ttl: "360", parentExecution, other: 1 };
  const response = await guard.track(loose, n8n);
  expect(response).toMatchObject({ actionPerformed: "add", itemId: 42 });
  expect(JSON.parse(response.logMessage)).toMatchObject({ ttl_seconds: 360, parentExecution: run(5) });

  const updateValue = '{\n"status": "completed", "order": 820982911946154509 }';
  expect(await guard.track({ ...finish("5"), TTL: null, updateValue })).toMatchObject({ inProgressCleared: true });
  expect(await guard.track({ ...finish(), action: "check" })).toMatchObject({
    state: { order: "820982911946154509" },
    ttlRemaining: expect.closeTo(1_250_000, -2),
  });

  await guard.track({ action: "add", itemId: 'é"\n😀', keyPrefix: null, TTL: 0 });
  expect(await redis.server.client.ttl(':é"\n😀:')).toBeGreaterThan(1_249_000);
});

test.each([
  [{ itemId: undefined }, /itemId/],
  [{ itemId: "undefined" }, /itemId/],
  [{ itemId: 2 ** 60 }, /itemId.*digits/],
  [{ itemId: "x".repeat(3000) }, /itemId.*limit/],
  [{ action: undefined }, /action/],
  [{ TTL: -1 }, /TTL/],
  [{ TTL: "7,200" }, /TTL/],
  [{ parentExecution: "[object Object]" }, /parentExecution/],
  [{ action: "update", updateValue: { big: 1n } }, /updateValue/],
  [{ action: "update", updateValue: "{bad" }, /updateValue/],
  [{ keyPrefix: "onceguard:{default}" }, /reserved/],
])("refuses bad input %#", async (change, message) => {
  const guard = await redis.open();
  await expect(guard.track({ ...add(), ...change } as never)).rejects.toThrow(message);
});

describe("when a reply is lost", () => {
  test("each request gets its first answer, and is logged and published once", async () => {
    const [{ guard, proxy }, messages] = await Promise.all([redis.openThroughProxy(), listen()]);
    await guard.track(add("0", "warm"));
    const lost = proxy.loseNext("reply", "track.add");
    const responses = await guard.track([{ ...add(), action: "check" }, add(), add(), finish(), add()]);
    await lost;

    expect(responses).toMatchObject([
      { isMember: false },
      { success: true },
      { success: false, status: "in_progress" },
      { inProgressCleared: true },
      { success: false, status: "completed" },
    ]);
    expect(await collect(guard.audit.read())).toHaveLength(6);
    await expect.poll(() => messages).toHaveLength(6);
  });

  test.each([20, 33, 510])("%i adds all keep their win, however many came before", async (count) => {
    const { guard, proxy } = await redis.openThroughProxy();
    const adds = (stem: string, length: number) => Array.from({ length }, (_, index) => add("1", stem + index));
    for (let round = 0; round < 40; round++) await guard.track(adds(`early${round}-`, round));
    const lost = proxy.loseNext("reply", "track.add");
    const responses = await guard.track(adds("late", count));
    await lost;
    expect(responses.filter(({ success }) => success)).toHaveLength(count);
  });

  test("an add keeps its win although an outage has put it ahead of an earlier request", async ({ skip }) => {
    skip(
      (await redis.server.client.info()).includes("redis_version:6."),
      "Redis 6 lets scripts write without replicas",
    );
    const { guard, proxy } = await redis.openThroughProxy();
    await guard.track(add("0", "warm"));
    const needReplicas = (count: number) => redis.server.client.config("SET", "min-replicas-to-write", count);
    onTestFinished(() => needReplicas(0));
    await needReplicas(1);
    proxy.delay(20);
    // The second waits for the first, which is about the same item, and so the third passes it.
    const first = guard.track({ ...add("1", "a"), action: "check" });
    await new Promise(setImmediate);
    const adds = guard.track([add("1", "a"), add("1", "b")]);
    await sleep(300);
    await Promise.all([proxy.loseNext("reply", "track.add"), needReplicas(0), first]);
    expect(await adds).toMatchObject([{ success: true }, { success: true }]);
  });

  test("a repeated delete spares the next run's hold", async () => {
    const [{ guard, proxy }, other] = await Promise.all([redis.openThroughProxy(), redis.open()]);
    await guard.track(add());
    const lost = proxy.loseNext("reply", "track.delete");
    const deleting = guard.track({ ...add(), action: "delete" });
    await lost;
    proxy.refuse();
    expect((await other.track(add("2"))).success).toBe(true);
    proxy.refuse(false);
    await deleting;
    expect(await redis.server.client.exists(keyOf("in_progress"))).toBe(1);
  });

  test("a run with any characters in its name is stored whole, by the first copy", async () => {
    const { guard, proxy } = await redis.openThroughProxy();
    await guard.track(add("0", "warm"));
    const parentExecution = { ...run("1"), workflowName: 'Bücher "😀"\n' };
    void proxy.loseNext("reply", "track.add");
    expect((await guard.track({ ...add(), parentExecution })).success).toBe(true);
    expect((await guard.track(add("2"))).heldBy).toEqual({ ...parentExecution, url: null });
  });

  test("full batches in flight all win", async () => {
    const { guard, proxy } = await redis.openThroughProxy();
    await guard.track(add("0", "warm"));
    // The server holds its answers back until every batch that the client allows itself has arrived.
    await redis.server.client.call("CLIENT", "PAUSE", 200);
    void proxy.loseNext("reply", "track.add");
    const responses = await guard.track(Array.from({ length: 1000 }, (_, index) => add("1", String(index))));
    expect(responses.filter(({ success }) => success)).toHaveLength(1000);
    expect(await guard.audit.lag()).toBe(1001);
  });
});

describe("on a server that", () => {
  async function configure(policy: string, maxmemory: string) {
    await redis.server.client.config("SET", "maxmemory-policy", policy);
    await redis.server.client.config("SET", "maxmemory", maxmemory);
  }

  test("evicts keys with a TTL, writes are refused until that ends or is allowed", async () => {
    onTestFinished(() => configure("noeviction", "0"));
    await configure("volatile-lru", "1gb");
    const guard = await redis.open();
    const refusal = { code: "EVICTION_UNSAFE", message: expect.stringMatching(/noeviction.*once.*allowEviction/) };
    await expect(guard.track(add())).rejects.toMatchObject(refusal);
    await expect(guard.track([finish()])).rejects.toMatchObject(refusal);
    expect((await guard.track({ ...add(), action: "check" })).isMember).toBe(false);
    expect((await (await redis.open({ allowEviction: true })).track(add())).success).toBe(true);
    await configure("noeviction", "1gb");
    expect((await guard.track(finish())).success).toBe(true);
  });

  test("is out of memory, new items are refused and running ones can finish", async () => {
    onTestFinished(() => configure("noeviction", "0"));
    const guard = await redis.open();
    await guard.track(add());
    await configure("noeviction", "1");
    await expect(guard.track(add("1", "new"))).rejects.toMatchObject({ code: "OUT_OF_MEMORY" });
    expect((await guard.track({ ...add(), action: "check" })).isMember).toBe(true);
    expect((await guard.track(finish())).inProgressCleared).toBe(true);
  });

  test("forbids the channel, the tracker works and warns once", async () => {
    await redis.server.client.acl("SETUSER", "mute", "on", ">secret", "~*", "+@all", "resetchannels");
    const guard = await redis.open({}, `redis://mute:secret@127.0.0.1:${redis.server.port}`);
    expect(await guard.track([add(), add()])).toMatchObject([{ success: true }, { heldBy: run("1") }]);
    expect((await guard.track(add("1", "new"))).success).toBe(true);
    expect(guard.warnings).toMatchObject([{ code: "PERMISSION_DENIED" }]);
  });
});

test("JSON text that repeats a field is read alike with and without a long number in it", async () => {
  const guard = await redis.open();
  for (const id of ["1", "12345678901234567890"]) {
    const updateValue = `{"status":"error","status":"completed","id":${id}}`;
    expect(await guard.track({ ...finish(), updateValue })).toMatchObject({ status: "completed" });
  }
});
