import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { mergeServers } from "../../src/core/index.js";
import { documentedRules } from "../support/acl.js";
import { runCli, startCli, tempFolder } from "../support/cli.js";
import { soon } from "../support/queue.js";
import {
  expectEverything,
  finishMany,
  guardOn,
  mergeTest,
  newServer,
  restoreTo,
  save,
  savedWithEverything,
} from "./support.js";

const on = (url: string, ...args: string[]) => [...args, "--redis", url];

async function savedRecords(count: number) {
  const server = await newServer();
  const guard = await guardOn(server.url);
  await finishMany(guard, count);
  return { server, guard, file: await save(guard) };
}

/** Starts a restore that gets all of the file but its last bytes, and resolves once it has written records. */
async function stalledRestore(server: Awaited<ReturnType<typeof newServer>>, file: string, args: string[], query = "") {
  const restore = startCli(on(server.url + query, "restore", "-", ...args), { input: null });
  restore.child.stdin.write(readFileSync(file).subarray(0, -20));
  await soon(() => server.client.keys("*:records:3")).not.toEqual([]);
  return restore;
}

test("a backup is a private file, and a restore says from when work may run again", async () => {
  const { server } = await savedRecords(3);
  const file = join(tempFolder(), "saved.gz");
  const saved = await runCli(on(server.url, "backup", file, "--json"));
  const { time, ...summary } = JSON.parse(saved.stdout);
  expect(summary).toMatchObject({ status: "saved", namespace: "default", records: 3 });
  expect([statSync(file).mode & 0o777, readdirSync(dirname(file))]).toEqual([0o600, ["saved.gz"]]);

  const restored = await runCli(on(server.url, "restore", file, "--namespace", "copy"));
  expect(restored).toMatchObject({ status: 0, stderr: expect.stringContaining(`finished after ${time}`) });
  expect((await runCli(on(server.url, "once", "key-2", "--namespace", "copy").concat("--", "echo"))).stdout).toBe("");
});

test("a pipe moves a namespace, with only the commands that the manual lists", async () => {
  const saved = await savedWithEverything();
  const [first, second] = [await newServer(), await newServer()];
  const [from, to] = [first, second].map(({ url }) => url.replace("//", "//limited:secret@"));
  for (const { client } of [first, second]) {
    await client.call("ACL", "SETUSER", "limited", "on", ">secret", ...documentedRules(), "~jobs", "~bulk");
  }
  await runCli(on(from, "restore", "-"), { input: readFileSync(saved.file).subarray(0, -1) });
  expect(await first.client.keys("*")).toEqual([]);
  expect((await runCli(on(from, "restore", saved.file))).status).toBe(0);

  const backup = startCli(on(from, "backup", "-"), { stdio: ["ignore", "pipe", "pipe"] });
  backup.child.stdout.removeAllListeners("data").setEncoding("latin1");
  const restore = startCli(on(to, "restore", "-", "--partitions", "3"), { input: null });
  backup.child.stdout.on("data", (text) => restore.child.stdin.write(text, "latin1"));
  expect((await backup.done).status).toBe(0);
  restore.child.stdin.end();
  expect((await restore.done).status).toBe(0);
  await expectEverything(await guardOn(second.url), saved);
});

test("a backup that fails keeps the earlier file, and names the cause", async () => {
  const { server, file } = await savedRecords(1);
  writeFileSync(file, "earlier");
  const misspelt = await runCli(on(server.url, "backup", file, "--namespace", "defualt"));
  expect(misspelt).toMatchObject({ status: 2, stderr: expect.stringContaining('no namespace "defualt"') });
  expect([readFileSync(file, "utf8"), readdirSync(dirname(file))]).toEqual(["earlier", ["backup.gz"]]);

  const nowhere = join(dirname(file), "missing/saved.gz");
  for (const [command, use] of Object.entries({ backup: "write", restore: "read" })) {
    const { status, stderr } = await runCli(on(server.url, command, nowhere));
    expect([status, stderr]).toEqual([1, `onceguard: Cannot ${use} ${nowhere}: ENOENT: no such file or directory.\n`]);
  }
  expect(existsSync(nowhere)).toBe(false);
});

test.each([
  ["", "4"],
  ["?sharded=true", "1"],
])("after a killed restore no work runs, and the next starts afresh%s", async (query, partitions) => {
  const [{ file }, saved, server] = [await savedRecords(20_000), await savedWithEverything(), await newServer()];
  const restore = await stalledRestore(server, file, ["--partitions", partitions], query);
  const work = () => runCli(on(server.url, "once", "new").concat("--", "echo", "ran"));
  const refusal = { status: 69, stdout: "", stderr: expect.stringContaining("being restored") };
  expect(await work()).toMatchObject(refusal);
  restore.child.kill("SIGKILL");
  await restore.done;
  expect(await work()).toMatchObject(refusal);

  expect((await runCli(on(server.url + query, "restore", saved.file, "--partitions", "2"))).status).toBe(0);
  expect(await server.client.keys("*[0-9]}:leases")).toHaveLength(2);
  const guard = await guardOn(server.url + query);
  for (const key of ["key-1", "key-19999"]) expect(await guard.once.inspect(key)).toEqual({ status: "free" });
  await expectEverything(guard, saved);
});

mergeTest("a merge does not open a namespace whose restore was killed", async () => {
  const [{ file, server: from }, to] = [await savedRecords(20_000), await newServer()];
  const restore = await stalledRestore(to, file, []);
  restore.child.kill("SIGKILL");
  await restore.done;
  await expect(mergeServers(from.url, to.url, "id")).rejects.toThrow(/onceguard restore again/);
  await expect((await guardOn(to.url)).once.inspect("key-1")).rejects.toMatchObject({ code: "RESTORING" });

  await restoreTo(to.url, file);
  expect(await mergeServers(from.url, to.url, "id")).toEqual(["the audit log"]);
});

test("a client that had the empty namespace open is refused until a restore has finished", async () => {
  const [{ file }, server] = [await savedRecords(20_000), await newServer()];
  const early = await guardOn(server.url);
  await early.once.inspect("key-1");
  const first = await stalledRestore(server, file, []);
  await expect(early.once("key-1", () => 2)).rejects.toMatchObject({ code: "RESTORING" });

  expect((await runCli(on(server.url, "restore", file))).status).toBe(0);
  first.child.stdin.end(readFileSync(file).subarray(-20));
  expect(await first.done).toMatchObject({ status: 69, stderr: expect.stringContaining("Another restore") });
  expect(await early.once("key-1", () => 2)).toEqual({ status: "duplicate", value: 1 });
});

test("a restore that is interrupted takes back what it wrote", async () => {
  const [{ file }, server] = [await savedRecords(20_000), await newServer()];
  const restore = await stalledRestore(server, file, []);
  restore.child.kill("SIGINT");
  expect(await restore.done).toMatchObject({ status: 1, stderr: expect.stringContaining("was stopped") });
  expect(await server.client.keys("*")).toEqual([]);
});

test("a restore that is cut off while it opens the namespace is finished by the next", async () => {
  const [saved, { url, client }] = [await savedWithEverything(), await newServer()];
  await client.call("ACL", "SETUSER", "limited", "on", ">secret", ...documentedRules(), "~jobs", "~bulk", "-lindex");
  expect((await runCli(on(url.replace("//", "//limited:secret@"), "restore", saved.file))).status).toBe(69);
  await expect((await guardOn(url)).once.inspect("key")).rejects.toMatchObject({ code: "RESTORING" });
  const again = await runCli(on(url, "restore", saved.file, "--json"));
  const elsewhere = await runCli(on((await newServer()).url, "restore", saved.file, "--json"));
  expect([again.status, again.stdout]).toEqual([0, elsewhere.stdout]);
  await expectEverything(await guardOn(url), saved);
});

test("neither command holds the data in memory", { timeout: 90_000 }, async () => {
  const server = await newServer();
  const guard = await guardOn(server.url);
  const megabyte = "x".repeat(2 ** 20);
  await guard.list("jobs").take();
  for (let index = 0; index < 60; index++) {
    await guard.once(index, () => megabyte);
    await guard.list("jobs").push([index + megabyte]);
    await guard.route("hooks").accept({ ids: [String(index)], key: "one", body: Buffer.from(megabyte) });
  }
  const [file, env] = [join(tempFolder(), "saved.gz"), { NODE_OPTIONS: "--max-old-space-size=48" }];
  expect(await runCli(on(server.url, "backup", file), { env })).toMatchObject({ status: 0 });
  await server.client.flushall();
  const { stdout } = await runCli(on(server.url, "restore", file, "--json"), { env });
  expect(JSON.parse(stdout)).toMatchObject({ records: 120 });
  expect((await (await guardOn(server.url)).queues()).map(({ waiting }) => waiting)).toEqual([60, 60]);
});
