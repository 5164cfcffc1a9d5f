// Calls that travel together, or close behind each other, have nothing else to do with each other.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { useRedis } from "../support/guard.js";
import { startProxy } from "../support/proxy.js";
import { numbered, soon } from "../support/queue.js";
import { tourLibrary } from "../support/tour.js";

const redis = useRedis();

test("overlapping adds keep their order while the script cache is emptied, and another client fills it", async () => {
  const { guard, proxy } = await redis.openThroughProxy();
  const other = (await redis.open()).gather("other");
  proxy.delay(5);
  const adds: Promise<unknown>[] = [];
  for (const value of numbered(400)) {
    adds.push(guard.gather("chat").add("ann", value), guard.gather("noise").add(value, value));
    if (+value % 10 === 0) adds.push(redis.server.client.script("FLUSH"));
    if (+value % 30 === 1) adds.push(other.add("ben", value));
    await sleep(1);
  }
  await Promise.all(adds);
  const got: unknown[] = [];
  await guard.gather("chat").consume(({ values }) => got.push(...values), { quiet: "0s" });
  await soon(() => got.length).toBe(400);
  expect(got).toEqual(numbered(400));
});

test("a call that names a key which the user may not touch fails alone", async () => {
  const { client, port } = redis.server;
  await client.acl("SETUSER", "narrow", "on", ">pw", "~onceguard:*", "~allowed*", "&*", "+@all");
  const guard = await redis.open({}, `redis://narrow:pw@127.0.0.1:${port}`);
  const names = numbered(100).map((n) => (n === "7" || n === "70" ? `forbidden${n}` : `allowed${n}`));
  await Promise.all(names.map((name) => client.lpush(name, name)));
  const tracked = (keyPrefix: string) => guard.track({ action: "add", keyPrefix, itemId: "1", keySuffix: "x" });
  const expected = (good: (name: string) => unknown) =>
    names.map((name) => (name.startsWith("allowed") ? good(name) : "PERMISSION_DENIED"));
  const each = (call: (name: string) => Promise<unknown>) =>
    Promise.all(names.map((name) => call(name).catch(({ code }) => code)));

  expect(await each(async (name) => (await guard.list(name).take())[0]?.value)).toEqual(expected((name) => name));
  expect(await each(async (name) => (await tracked(name)).success)).toEqual(expected(() => true));
  await expect(guard.list("forbidden7").consume(() => {})).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
});

test("every feature works where a script's numbers arrive as text", async () => {
  const asText = (reply: Buffer) => {
    const text = reply.toString("latin1");
    const rewritten = text.replace(/(?<=\r\n):(-?\d+)(?=\r\n)/g, (_, digits) => `$${digits.length}\r\n${digits}`);
    // Only the replies of scripts begin with the packed results.
    return /^\*\d+\r\n\$\d*[02468]\r\n/.test(text) && text.includes("\0\0") ? Buffer.from(rewritten, "latin1") : reply;
  };
  const proxy = await startProxy(redis.server.port, asText);
  onTestFinished(() => proxy.stop());
  const guard = await redis.open({}, proxy.url);
  await tourLibrary(guard, "text");
  expect(guard.warnings.map(({ code }) => code)).not.toContain("DATA_LOST");
});
