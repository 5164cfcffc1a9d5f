import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { backup, type RestoreOptions, restore } from "../../src/core/index.js";
import { type ConnectOptions, connect, type Guard } from "../../src/index.js";
import { tempFolder } from "../support/cli.js";
import { collect } from "../support/guard.js";
import { depthOf, soon } from "../support/queue.js";
import { startRedis } from "../support/redis.js";
import { expectReplays } from "../upgrade/checks.js";
import { FINGERPRINT, keyOf, LONGEST, observe, QUEUES, targetOn, textOf } from "../upgrade/contents.js";
import { fill } from "../upgrade/fill.js";

/** A server that ends with the test. */
export async function newServer(args: string[] = []) {
  const server = await startRedis(args);
  onTestFinished(() => server.stop());
  return server;
}

export async function guardOn(url: string, options: ConnectOptions = {}) {
  const guard = await connect(url, { onWarning() {}, ...options });
  onTestFinished(() => guard.close({ wait: "100ms" }));
  return guard;
}

export async function save(guard: Guard) {
  const file = join(tempFolder(), "backup.gz");
  await backup(guard, file);
  return file;
}

/** Resolves to a guard on the restored namespace. */
export async function restoreTo(url: string, file: string, options: ConnectOptions = {}, more: RestoreOptions = {}) {
  const guard = await guardOn(url, options);
  await restore(guard, file, more);
  return guard;
}

export async function finishMany(guard: Guard, count: number, value: unknown = 1) {
  for (let from = 0; from < count; from += 2000) {
    const length = Math.min(2000, count - from);
    await Promise.all(Array.from({ length }, (_, index) => guard.once(`key-${from + index}`, () => value)));
  }
}

/** Puts a namespace into every state, and saves it. */
export async function savedWithEverything(options: ConnectOptions = {}, query = "") {
  const server = await newServer();
  const guard = await guardOn(server.url + query, { auditMaxAge: LONGEST, ...options });
  const notes = await fill(guard, server.client);
  const file = await save(guard);
  return { file, notes, seen: await observe(guard), log: await collect(guard.audit.read()) };
}

type Saved = Awaited<ReturnType<typeof savedWithEverything>>;

/** `guard` has what `savedWithEverything` saved. This uses the queues up. */
export async function expectEverything(guard: Guard, { notes, seen, log }: Saved) {
  const { queues: _, deadLetters: __, ...same } = seen;
  expect(await observe(guard)).toMatchObject(same);
  const withoutIds = (events) => events.map(({ id: _id, ...event }) => JSON.stringify(event)).sort();
  const restoredLog = await collect(guard.audit.read());
  expect(withoutIds(restoredLog.filter(({ outcome }) => outcome !== "restored"))).toEqual(withoutIds(log));

  await expectReplays(guard);
  const other = { fingerprint: { ...FINGERPRINT, order: 8 } };
  for (const key of ["fingerprint", "doubtful", "crashed"]) {
    expect((await guard.once.claim(key, other)).status).toBe("mismatch");
  }
  expect(await guard.once.claim("failed", other)).toMatchObject({ status: "claimed", attempt: 2 });
  expect((await guard.once.complete("running", notes.once.running)).status).toBe("completed");
  await guard.once.renew("lapsing", notes.once.lapsing, { lease: "100ms" });
  await soon(async () => (await guard.once.inspect("lapsing")).status).toBe("held");
  const forgotten = await guard.route("forgotten").accept({ ids: ["old event"], body: Buffer.from("old") });
  expect(forgotten).toMatchObject({ status: "duplicate", id: notes.forgotten });
  expect(await guard.list("bulk").depth()).toEqual(depthOf({ dead: 3 }));

  for (const kind of Object.keys(QUEUES)) await expectQueue(guard, kind);

  const rows = notes.sinks.behind.slice();
  const { missed } = await guard.audit.sink("behind").export(targetOn(rows));
  const gaps = rows.filter((id) => id.endsWith("-gap")).length;
  expect(rows.length - gaps + missed).toBe((await collect(guard.audit.read())).length);
}

async function expectQueue(guard: Guard, kind: string) {
  const { open, add, options, textsOf } = QUEUES[kind];
  const queue = open(guard);
  const dead = (await queue.deadLetters.list()).letters.flatMap(textsOf);
  expect(dead[0]).toBe("dead-1");
  expect(dead.toSorted()).toEqual(["crashed-1", "dead-1", "lapsing-1", "running-1"].map(textOf));
  if (kind !== "list") expect((await add(queue, "due-2", LONGEST)).status).toBe("duplicate");

  const got: string[] = [];
  const consumer = await queue.consume((content) => void got.push(...textsOf(content)), options);
  const keys = ["dead", "due", "running", "lapsing", "crashed", "free", ...(kind === "list" ? ["later"] : [])];
  const names = ["due-1", "free-1", ...[2, 3].flatMap((number) => keys.map((key) => `${key}-${number}`))];
  await soon(() => got.length).toBe(names.length);
  await consumer.stop();
  const byKey = (texts: string[]) => keys.map((key) => texts.filter((text) => keyOf(text) === key));
  expect(byKey(got)).toEqual(byKey(names.map(textOf)));
  expect(await queue.depth()).toEqual(depthOf({ dead: 4, retrying: 1, waiting: kind === "list" ? 0 : 2 }));
}

/** A merge is between private servers, which have no ACL, and it uses commands beyond the documented rules. */
export const mergeTest = test.skipIf(process.env.ONCEGUARD_TEST_ACL);
