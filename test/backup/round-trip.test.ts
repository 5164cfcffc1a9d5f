import { expect, test } from "vitest";
import { collect } from "../support/guard.js";
import { depthOf, leftovers, numbered } from "../support/queue.js";
import { expectReplays } from "../upgrade/checks.js";
import { targetOn } from "../upgrade/contents.js";
import { startWithFixture } from "../upgrade/fixture.js";
import { expectEverything, guardOn, newServer, restoreTo, save, savedWithEverything } from "./support.js";

const SHARDED = "?sharded=true";

test.each([
  [1, 1, "", ""],
  [1, 5, "", SHARDED],
  [3, 3, SHARDED, ""],
  [4, 1, "", ""],
  [5, 2, SHARDED, SHARDED],
])("every feature goes from %i partitions to %i, under another name", async (before, after, from, to) => {
  const saved = await savedWithEverything({ partitions: before }, from);
  const guard = await restoreTo((await newServer()).url + to, saved.file, { namespace: "new", partitions: after });
  if (after === before) expect((await collect(guard.audit.read())).slice(0, -1)).toEqual(saved.log);
  await expectEverything(guard, saved);
  if (after === before) {
    const rows = saved.notes.sinks.torn.slice();
    expect(await guard.audit.sink("torn").export(targetOn(rows))).toMatchObject({ missed: 0 });
    expect(rows.sort()).toEqual((await collect(guard.audit.read())).map(({ id }) => id).sort());
  }
});

test.each(["single", "sharded"] as const)("a namespace in format 2 is backed up whole: %s", async (namespace) => {
  const old = await startWithFixture(namespace);
  const file = await save(await old.open()).finally(() => old.stop());
  const guard = await restoreTo((await newServer()).url, file);
  await expectReplays(guard);
  expect(await guard.list("jobs").depth()).toEqual(depthOf({ waiting: 15, retrying: 2, dead: 4 }));
});

test("long lines, long lists and large batches keep their order, and leave nothing behind", {
  timeout: 90_000,
}, async () => {
  const [from, to] = [await newServer(), await newServer()];
  const source = await guardOn(from.url);
  const values = numbered(3000);
  await source.list("jobs").take();
  await source.list("jobs").push(values);
  await Promise.all(values.map((value) => source.gather("chat").add("ann", value)));
  await Promise.all(values.map((id) => source.route("hooks").accept({ ids: [id], key: "one", body: Buffer.from(id) })));

  const guard = await restoreTo(to.url, await save(source), { partitions: 3 });
  const got = { list: [], gather: [], route: [] };
  const consumers = await Promise.all([
    guard.list("jobs").consume((value) => void got.list.push(value)),
    guard.gather("chat").consume((batch) => void got.gather.push(...batch.values), { quiet: "0s" }),
    guard.route("hooks").consume(({ body }) => void got.route.push(String(body))),
  ]);
  await expect.poll(() => Object.values(got).flat().length, { timeout: 60_000 }).toBe(9000);
  await Promise.all(consumers.map((consumer) => consumer.stop()));
  expect(got).toEqual({ list: values, gather: values, route: values });
  expect(await leftovers(to, "default")).toEqual([]);
});

test("fences go on rising on a server whose clock is behind", async () => {
  const lastFence = (Date.now() + 86_400_000) * 1000;
  const old = await startWithFixture("single", { lastFence });
  const file = await save(await old.open()).finally(() => old.stop());
  const guard = await restoreTo((await newServer()).url + SHARDED, file, { partitions: 4 });
  const grants = [
    ...(await Promise.all(numbered(20).map((key) => guard.lock.claim(key)))),
    ...(await guard.list("jobs").take()),
  ];
  for (const { fence } of grants as { fence: number }[]) expect(fence).toBeGreaterThan(lastFence);
});

test("the limits of the audit log come along", async () => {
  const source = await guardOn((await newServer()).url, { auditMaxAge: "90d", auditMaxSize: "12mb", partitions: 3 });
  await source.once("key", () => {});
  const { url } = await newServer();
  await restoreTo(url, await save(source), { partitions: 2 });
  const guard = await guardOn(url, { auditMaxAge: "90d", auditMaxSize: "12mb" });
  // Setting a limit is logged only if it changes.
  expect(await collect(guard.audit.read({ action: "audit.limit" }))).toHaveLength(3);
});

test.each([
  [1, 6],
  [2, 5],
  [6, 2],
])(
  "from %i partitions to %i, a sink that is behind repeats no row, and counts any that it misses",
  async (before, after) => {
    const source = await guardOn((await newServer()).url, { partitions: before });
    const run = async (name: string) => {
      for (const key of numbered(100)) await source.once([name, key], () => {});
    };
    const nameOf = ({ key, outcome }) => `${key} ${outcome}`;
    const rows: string[] = [];
    const target = { ...targetOn([]), write: async (events) => void rows.push(...events.map(nameOf)) };
    await run("exported");
    await source.audit.sink("sheet").export(target);
    await run("waiting");

    const { url, client } = await newServer();
    const guard = await restoreTo(url, await save(source), { partitions: after });
    const { missed } = await guard.audit.sink("sheet").export(target);
    const events = rows.filter((row) => !row.endsWith("missed"));
    expect([new Set(events).size, events.length + missed]).toEqual([events.length, 401]);
    if (after > before) expect(missed).toBe(0);
    if (before === 1) expect(rows.slice(0, -1)).toEqual((await collect(source.audit.read())).map(nameOf));
    expect(await guard.audit.totals({ since: "1h", points: 1 })).toMatchObject([{ ran: 200 }]);
    // Each partition may keep only its share of the log.
    expect(await client.keys("*:audit")).toHaveLength(after);
  },
);

test("events that were trimmed before a sink read them are still reported", async () => {
  const { url, client } = await newServer();
  const source = await guardOn(url);
  await source.audit.sink("sheet").export(targetOn([]));
  for (const key of numbered(10)) await source.once(key, () => {});
  await client.xtrim("onceguard:{default:0}:audit", "MAXLEN", 6);
  const guard = await restoreTo(url, await save(source), { namespace: "new", partitions: 3 });
  expect(await guard.audit.sink("sheet").export(targetOn([]))).toMatchObject({ missed: 14 });
});
