// The release, built from history, beside the present code.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { connect, type Guard } from "../../src/index.js";
import { readJsonLines } from "../support/audit.js";
import { tempFolder } from "../support/cli.js";
import { startCluster } from "../support/cluster.js";
import { startGuardProcess } from "../support/process.js";
import { depthOf, numbered, soon } from "../support/queue.js";
import { startRedis, type TestRedis } from "../support/redis.js";
import { keepBusy } from "../upgrade/busy.js";
import { ITEM } from "../upgrade/contents.js";
import { buildRelease } from "../upgrade/release.js";

const RECORDS = 200_000;
const KILLS = 4;

const folder = mkdtempSync(join(tmpdir(), "onceguard-release-"));
let dist: string;
beforeAll(() => {
  dist = buildRelease(folder);
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));
const connectRelease: typeof connect = (...args) =>
  createRequire(import.meta.url)(join(dist, "index.cjs")).connect(...args);

const TOPOLOGIES = {
  "one server": () => startRedis().then((server) => ({ ...server, nodes: [server] })),
  "a Cluster": () => startCluster(),
};

/** Calls `once` for each of the keys 0 to RECORDS, with its number as the result, and counts the outcomes. */
async function runAll(guard: Guard) {
  const counts: Record<string, number> = {};
  for (let first = 0; first < RECORDS; first += 2000) {
    const call = async (_: unknown, offset: number) => {
      const { status, value } = await guard.once(first + offset, () => first + offset);
      const outcome = value === first + offset ? status : `${status} with a wrong result`;
      counts[outcome] = (counts[outcome] ?? 0) + 1;
    };
    await Promise.all(Array.from({ length: 2000 }, call));
  }
  return counts;
}

async function countFields(nodes: TestRedis[], pattern: string) {
  let fields = 0;
  for (const { client } of nodes) for (const key of await client.keys(pattern)) fields += await client.hlen(key);
  return fields;
}

describe.each(Object.keys(TOPOLOGIES))("on %s", (topology) => {
  async function start() {
    const { url, nodes, stop } = await TOPOLOGIES[topology]();
    onTestFinished(stop);
    async function open(opener = connect) {
      const guard = await opener(url, { onWarning() {} });
      onTestFinished(() => guard.close({ wait: "100ms" }));
      return guard;
    }
    return { url, nodes, open };
  }

  test("a new client arrives while the release is busy: nothing runs twice, and nothing is lost", async () => {
    const file = join(tempFolder(), "notes");
    const { url, open } = await start();
    const ids = (what: string, who?: string) =>
      readJsonLines(file).flatMap((note) => (note.what === what && (who ?? note.who) === note.who ? [note.id] : []));
    const WORK = ["once", "lock", "list", "route", "tick"];
    const leastDone = (who: string) => Math.min(...WORK.map((what) => ids(what, who).length));
    const patiently = <T>(read: () => T) => expect.poll(read, { timeout: 60_000, interval: 200 });

    const release = fork("test/upgrade/release-client.js", [dist, url, "default", file], { execArgv: [] });
    onTestFinished(() => void release.kill("SIGKILL"));
    await once(release, "message");
    await patiently(() => leastDone("old")).toBeGreaterThan(5);

    const guard = await open();
    const stopAdding = await keepBusy(guard, "new", file);
    onTestFinished(stopAdding);
    await patiently(() => leastDone("new")).toBeGreaterThan(20);
    await patiently(() => guard.once("endless", vi.fn())).toEqual({ status: "held" });
    await stopAdding();
    // Only now, since the release must get no work however long it goes on trying.
    expect(release.exitCode).toBeNull();
    release.kill("SIGKILL");
    await once(release, "exit");

    for (const [kind, queue] of Object.entries({ list: guard.list("jobs"), route: guard.route("hooks") })) {
      await patiently(() => queue.depth()).toMatchObject({ waiting: 0, inFlight: 0, retrying: 0 });
      const dead = (await queue.deadLetters.list({ limit: 1000 })).letters.map(({ value, body }) =>
        String(value ?? body),
      );
      const ended = new Set([...ids(kind), ...dead]);
      expect(
        ids(`${kind} added`).filter((id) => !ended.has(id)),
        `lost from the ${kind}`,
      ).toEqual([]);
    }
    for (const what of [...WORK, "route added", "track"]) {
      expect(
        ids(what).filter((id, index, all) => all.indexOf(id) < index),
        `${what} twice`,
      ).toEqual([]);
    }
    const states = await Promise.all(ids("once").map((key) => guard.once.inspect(key)));
    expect(states.filter(({ status }) => status !== "done" && status !== "held")).toEqual([]);

    const turns = readJsonLines(file).filter(({ what }) => what === "lock" || what === "unlock");
    const fences = ids("lock").toSorted((a, b) => a - b);
    expect(turns.map(({ id }) => id)).toEqual(fences.flatMap((fence) => [fence, fence]));

    expect(ids("error", "new")).toEqual([]);
    expect(ids("error", "old").length).toBeGreaterThan(0);
    const late = await open(connectRelease);
    await expect(late.once("late", vi.fn())).rejects.toMatchObject({ code: "UNSUPPORTED_FORMAT" });
  });

  test("a migration that is killed again and again goes on", async () => {
    const { url, nodes, open } = await start();
    const release = await open(connectRelease);
    const items = numbered(20).map((itemId) => ({ ...ITEM, action: "add", itemId, keySuffix: "in_progress" }));
    expect(await runAll(release)).toEqual({ ran: RECORDS });
    await release.track(items);
    await release.list("jobs").push(numbered(100));
    const [{ token }] = await release.list("jobs").take();
    await release.list("jobs").release(token, { deadLetter: true });
    await release.close();

    const converted = () => countFields(nodes, "onceguard:*:records:3");
    for (let kill = 0; kill < KILLS; kill++) {
      const before = await converted();
      const touchAll = "await Promise.all(Array.from({ length: 200 }, (_, key) => guard.once.inspect(key)));";
      const client = startGuardProcess(url, {}, `${touchAll} await told();`);
      await expect.poll(converted, { timeout: 60_000, interval: 1 }).toBeGreaterThan(before + RECORDS / 40);
      client.signal("SIGKILL");
      await client.exited;
    }
    expect(await converted(), "the last kill came too late to test anything").toBeLessThan(RECORDS);

    const guard = await open();
    expect(await runAll(guard)).toEqual({ duplicate: RECORDS });
    expect((await guard.track(items)).map(({ status }) => status)).toEqual(items.map(() => "in_progress"));
    const handled: string[] = [];
    await guard.list("jobs").consume((value) => void handled.push(value));
    await soon(() => guard.list("jobs").depth()).toEqual(depthOf({ dead: 1 }));
    expect(handled).toEqual(numbered(100).slice(1));
  });
});
