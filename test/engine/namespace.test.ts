import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { partitionIndex } from "../../src/core/engine/partition.js";
import { collect, useRedis } from "../support/guard.js";

const redis = useRedis();

test("connecting writes nothing, and first use stores the format", async () => {
  const guard = await redis.open();
  expect(await redis.server.client.keys(`*${guard.namespace}*`)).toEqual([]);
  await guard.once("a", () => 1);
  const layout = await redis.server.client.get(`onceguard:{${guard.namespace}}:layout`);
  expect(JSON.parse(layout)).toEqual({ format: 3, partitions: [`${guard.namespace}:0`] });
});

test.each([1, 4])("format %i is refused", async (format) => {
  const guard = await redis.open();
  await redis.server.client.set(`onceguard:{${guard.namespace}}:layout`, JSON.stringify({ format, partitions: [] }));
  await expect(guard.once("a", () => 1)).rejects.toMatchObject({ code: "UNSUPPORTED_FORMAT" });
});

test("every client follows the partitions that the namespace was created with", async () => {
  const [creator, other] = [await redis.open({ partitions: 4 }), await redis.open()];
  const keys = [...Array(400).keys()];
  await Promise.all(keys.map((key) => creator.once(key, () => key)));
  const replays = await Promise.all(keys.map((key) => other.once(key, () => -1)));
  expect(replays).toEqual(keys.map((value) => ({ status: "duplicate", value })));
  expect(await redis.server.client.keys(`onceguard:{${creator.namespace}:*}:records:3`)).toHaveLength(4);
  expect(await collect(other.audit.read())).toHaveLength(1200);
  await expect((await redis.open({ partitions: 2 })).once("a", () => 1)).rejects.toThrow(/created with 4 partitions/);
});

test("a key's partition never changes, since records are stored by it", () => {
  expect(["once:a", "once:заказ", "lock:4711"].map((key) => partitionIndex(key, 1000))).toMatchInlineSnapshot(`
    [
      827,
      208,
      272,
    ]
  `);
});

test("after a restart that lost all data, fences still rise and the loss is reported", async () => {
  const guard = await redis.open();
  const before = await guard.once.claim("a");
  await redis.server.kill();
  await redis.server.start();
  const after = await guard.once.claim("a");
  expect(after.fence).toBeGreaterThan(before.fence);
  expect(guard.warnings).toMatchObject([{ code: "DATA_LOST" }]);
  await expect.poll(() => collect(guard.audit.read({ outcome: "data-lost" }))).toHaveLength(1);
});

test("an operation that breaks fails alone", async () => {
  const guard = await redis.open();
  await guard.once("opens the namespace", () => 1);
  await redis.server.client.hset(`onceguard:{${guard.namespace}:0}:leases`, "o:damaged", "not a lease");
  const outcomes = await Promise.allSettled(["a", "damaged", "b"].map((key) => guard.once(key, () => key)));
  expect(outcomes).toMatchObject([
    { value: { value: "a" } },
    { reason: { code: "REDIS_ERROR" } },
    { value: { value: "b" } },
  ]);
});

test("an error in a script names its source file and line", async () => {
  const guard = await redis.open();
  await guard.once("opens the namespace", () => 1);
  await redis.server.client.hset(`onceguard:{${guard.namespace}:0}:leases`, "o:a", "not a lease");
  await redis.server.client.hset(`onceguard:{${guard.namespace}:0}:records:3`, "o:b", "?");
  for (const key of ["a", "b"]) {
    const { message } = await guard.once(key, () => 1).catch((error) => error);
    const [, file, line] = /(\w+\/[\w-]+\.lua):(\d+)/.exec(message);
    expect(readFileSync(`src/core/${file}`, "utf8").split("\n")[line - 1]).toContain("unpacked(");
  }
});

test("while a newer release waits to migrate, work ends but none starts; then all is refused", async () => {
  const guard = await redis.open();
  const mark = (format) => redis.server.client.hset(`onceguard:{${guard.namespace}:0}:leases`, "", format);
  const upgrade = { code: "UNSUPPORTED_FORMAT", message: expect.stringContaining("Upgrade Onceguard") };
  await guard.once("running", async () => {
    await mark("3 closing");
    await expect(guard.once("new", () => 1)).rejects.toMatchObject(upgrade);
    await expect(guard.lock("new", () => 1)).rejects.toMatchObject(upgrade);
  });
  expect(await guard.once.inspect("running")).toMatchObject({ status: "done" });
  for (const format of ["4 migrating", "4"]) {
    await mark(format);
    await expect(guard.once.inspect("running")).rejects.toMatchObject(upgrade);
  }
});
