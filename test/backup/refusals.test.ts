// A restore that cannot succeed says why, and leaves the server as it was.
import { readFileSync, writeFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { numbered } from "../support/queue.js";
import { finishMany, guardOn, newServer, restoreTo, save, savedWithEverything } from "./support.js";

const edited = (edit: (lines: string[]) => string[]) => (bytes: Buffer) =>
  gzipSync(edit(String(gunzipSync(bytes)).split("\n")).join("\n"));
/** Compression can say the same in several ways, so a changed bit may be no damage. This finds one that is. */
const flipped = (share: number) => (bytes: Buffer) => {
  for (let at = Math.floor(share * (bytes.length - 1)); ; at--) {
    const changed = bytes.map((byte, index) => (index === at ? byte ^ 4 : byte));
    try {
      gunzipSync(changed);
    } catch {
      return changed;
    }
  }
};

const DAMAGE: [name: string, damage: (bytes: Buffer) => Uint8Array, message: RegExp][] = [
  ["a flipped byte", flipped(0.5), /is damaged/],
  ["a flipped last byte", flipped(1), /is damaged/],
  ["half of it", (bytes) => bytes.subarray(0, bytes.length / 2), /cut short/],
  ["all but one byte", (bytes) => bytes.subarray(0, -1), /cut short/],
  ["nothing", () => Buffer.alloc(0), /empty/],
  ["two backups", (bytes) => Buffer.concat([bytes, bytes]), /is damaged/],
  ["no end mark", edited((lines) => lines.toSpliced(-2, 1)), /cut short/],
  ["a missing line", edited((lines) => lines.toSpliced(3, 1)), /checksum/],
  ["a changed result", edited((lines) => lines.map((line) => line.replace("paid", "owed"))), /checksum/],
  ["Windows line ends", edited((lines) => lines.map((line) => `${line}\r`)), /is damaged/],
  ["its text", (bytes) => gunzipSync(bytes), /not an Onceguard backup.*still compressed/],
  ["another compressed file", () => gzipSync("id,name\n1,Ann\n"), /not an Onceguard backup/],
  ["one long line", () => gzipSync("x".repeat(1e6)), /not an Onceguard backup/],
  ["a newer version", edited((lines) => lines.with(0, lines[0].replace("1", "2"))), /version 2.*Upgrade/],
];

test.each(["", "?sharded=true"])("a damaged file leaves no key behind%s", async (query) => {
  const { file } = await savedWithEverything();
  const [whole, { url, client }] = [readFileSync(file), await newServer()];
  for (const [name, damage, message] of DAMAGE) {
    writeFileSync(file, damage(whole));
    await expect(restoreTo(url + query, file, { partitions: 2 }), name).rejects.toThrow(message);
    expect(await client.keys("*"), name).toEqual([]);
  }
});

test("a namespace that holds data is refused and goes on working, but one that was only looked at is filled", async () => {
  const { url } = await newServer();
  const source = await guardOn(url);
  await source.once("saved", () => 1);
  const file = await save(source);
  const uses = {
    done: (guard) => guard.once("own", () => {}),
    locked: (guard) => guard.lock.claim("own"),
    consumed: (guard) => guard.list("jobs").take(),
  };
  for (const [namespace, use] of Object.entries(uses)) {
    const guard = await guardOn(url, { namespace, partitions: 3 });
    await use(guard);
    await expect(restoreTo(url, file, { namespace })).rejects.toThrow(/in use or holds data/);
    expect((await guard.once("saved", () => {})).status).toBe("ran");
  }

  const idle = await guardOn(url, { namespace: "idle" });
  await idle.once.inspect("saved");
  await expect(restoreTo(url, file, { namespace: "idle", partitions: 2 })).rejects.toThrow(/created with 1 partition/);
  await restoreTo(url, file, { namespace: "idle" });
  expect(await idle.once("saved", () => 2)).toEqual({ status: "duplicate", value: 1 });
});

test("a list that has values is changed only when asked", async () => {
  const { url, client } = await newServer();
  const source = await guardOn(url);
  await source.list("jobs").take();
  await source.list("jobs").push(numbered(2));
  const file = await save(source);
  await expect(restoreTo(url, file, { namespace: "a" })).rejects.toThrow(/list jobs already has values.*--lists keep/);
  await restoreTo(url, file, { namespace: "a" }, { lists: "keep" });
  expect(await client.lrange("jobs", 0, -1)).toEqual(["1", "0"]);
  await client.lset("jobs", 0, "newer");
  await restoreTo(url, file, { namespace: "b" }, { lists: "add" });
  expect(await client.lrange("jobs", 0, -1)).toEqual(["newer", "0", "1", "0"]);
});

test("a trial beside the original does not refill a list that has been worked off since", async () => {
  const { url, client } = await newServer();
  const source = await guardOn(url);
  await source.list("jobs").take();
  await source.list("jobs").push(numbered(2));
  const file = await save(source);
  await client.del("jobs");
  await expect(restoreTo(url, file, { namespace: "trial" })).rejects.toThrow(/"default".*list jobs.*--lists keep/);
  expect(await client.keys("*trial*")).toEqual([]);
  await restoreTo(url, file, { namespace: "trial" }, { lists: "keep" });
  expect(await client.llen("jobs")).toBe(0);

  const other = await newServer();
  await restoreTo(other.url, file, { namespace: "renamed" });
  expect(await other.client.llen("jobs")).toBe(2);
});

test.each([1000, 20_000])("a server that is too small for results of %i bytes gets its memory back", async (size) => {
  const source = await guardOn((await newServer()).url);
  await finishMany(source, 8e6 / size, "x".repeat(size));
  const file = await save(source);
  const { url, client } = await newServer(["--maxmemory", "6mb"]);
  await expect(restoreTo(url, file)).rejects.toMatchObject({ code: "OUT_OF_MEMORY", message: /Raise its maxmemory/ });
  expect(await client.keys("*")).toEqual([]);

  await client.config("SET", "maxmemory", "60mb");
  const guard = await restoreTo(url, file);
  await client.config("SET", "maxmemory", "1mb");
  expect(readFileSync(await save(guard)).length).toBeGreaterThan(1000);
});

test("a server that may evict any key is refused", async () => {
  const { file } = await savedWithEverything();
  const { url } = await newServer(["--maxmemory", "50mb", "--maxmemory-policy", "allkeys-lru"]);
  await expect(restoreTo(url, file)).rejects.toMatchObject({ code: "EVICTION_UNSAFE" });
});
