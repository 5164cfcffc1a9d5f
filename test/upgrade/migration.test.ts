// The migration itself, where it is not plain sailing.
import { expect, onTestFinished, test, vi } from "vitest";
import { soon } from "../support/queue.js";
import { expectReplays, expectWhole } from "./checks.js";
import { QUEUES, textOf } from "./contents.js";
import { fixture, startWithFixture } from "./fixture.js";

async function start(...args: Parameters<typeof startWithFixture>) {
  const server = await startWithFixture(...args);
  onTestFinished(() => server.stop());
  return server;
}

test("two clients migrate at once, and a new key runs for one of them", async () => {
  const { open } = await start("several");
  const guards = await Promise.all([open(), open()]);
  await Promise.all(guards.map(expectWhole));
  await Promise.all(guards.map(expectReplays));
  const work = vi.fn();
  await Promise.all(guards.map((guard) => guard.once("new", work)));
  expect(work).toHaveBeenCalledOnce();
});

test("a full server is migrated: it replays and ends work, and refuses new work until there is room", async () => {
  const { open, client } = await start("single");
  await client.config("SET", "maxmemory", "1");
  const guard = await open();
  await expectWhole(guard);
  await expectReplays(guard);
  const { running } = fixture.namespaces.single.notes.once;
  expect(await guard.once.complete("running", running)).toEqual({ status: "completed" });
  await expect(guard.once("new", vi.fn())).rejects.toMatchObject({ code: "OUT_OF_MEMORY" });

  await client.config("SET", "maxmemory", "0");
  expect(await guard.once("new", () => 1)).toEqual({ status: "ran", value: 1 });
  await expectReplays(await open());
});

test("a user with only the ACL rules of the release's manual migrates and works", async () => {
  const { open, client } = await start("sharded");
  await client.acl("SETUSER", "app", "on", ">secret", "resetchannels", ...fixture.aclRules);
  const guard = await open({}, "app:secret@");
  // The namespace has lists, but a user who only guards keys has no right to them.
  await expectReplays(guard);
  await client.acl("SETUSER", "app", "~jobs", "~bulk");
  await expectWhole(guard);
  expect(await guard.once("new", () => 1, { keep: "1ms" })).toEqual({ status: "ran", value: 1 });
  expect(await guard.list("jobs").take()).toHaveLength(1);
  expect(await client.acl("LOG")).toEqual([]);
});

test("work that was running at the upgrade, and whose lease then runs out, is held or dead, not retried", async () => {
  // Well past the 3 s for which a migration waits for leases to end.
  const { open } = await start("single", { leaseLeft: 7000 });
  const guard = await open();
  expect(await guard.once.inspect("lapsing")).toMatchObject({ status: "running" });
  const handled: string[] = [];
  for (const { open, textsOf, options } of Object.values(QUEUES)) {
    await open(guard).consume((content) => void handled.push(...textsOf(content)), options);
  }

  await soon(() => guard.once("lapsing", () => handled.push("once"))).toEqual({ status: "held" });
  const lapsed = ["running-1", "lapsing-1"].map(textOf);
  for (const { open, textsOf } of Object.values(QUEUES)) {
    const dead = async () => (await open(guard).deadLetters.list()).letters.flatMap(textsOf).sort();
    await soon(dead).toEqual(["dead-1", ...lapsed].sort());
  }
  expect(handled.filter((text) => [...lapsed, "once"].includes(text))).toEqual([]);
  expect(handled).toContain("crashed-1");
});
