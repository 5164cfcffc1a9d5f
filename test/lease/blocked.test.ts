// Work that keeps the event loop for several leases, in a real process, while a rival keeps trying for its key.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { tempFolder } from "../support/cli.js";
import { collect, useRedis } from "../support/guard.js";
import { startGuardProcess } from "../support/process.js";
import { depthOf, numbered, soon } from "../support/queue.js";

const redis = useRedis();
const start = (body: string) => startGuardProcess(redis.server.url, { namespace: redis.namespace() }, body);

/** The distinct results of `attempt`, repeated until `end`. The last one may already have seen that end. */
async function resultsUntil<T>(end: Promise<unknown>, attempt: () => Promise<T>) {
  const results: T[] = [];
  for (let isOver = false; !isOver; isOver = await Promise.race([end.then(() => true), sleep(50, false)])) {
    results.push(await attempt());
  }
  return [...new Set(results.slice(0, -2))];
}

test.for([
  ["once", "a", "running"],
  ["lock", "a", "busy"],
  ["lock", "é😀".repeat(600), "busy"],
] as const)("blocking work keeps its %s key (%#)", async ([kind, key, refusal]) => {
  const child = start(`
    const outcome = await guard.${kind}("${key}", async (context) => {
      say("started");
      block(3000);
      say("unblocked");
      await sleep(300);
      return context.signal.aborted;
    }, { lease: "1s" });
    say(outcome);`);
  const rival = await redis.open();
  await child.hear();
  const claim = async () => (await rival[kind].claim(key)).status;
  expect(await resultsUntil(child.hear(), claim)).toEqual([refusal]);
  expect(await child.hear()).toEqual({ status: "ran", value: false });
  expect(await child.exited).toEqual([0, null]);
});

test("a lease is kept while other code blocks, and freed once its blocked process is suspended", async () => {
  const child = start(`
    await new Promise((started) => guard.lock("a", () => [started(), sleep(60_000)][1], { lease: "1s" }));
    say("blocking");
    block(20_000);`);
  const rival = await redis.open();
  await child.hear();
  expect(await resultsUntil(sleep(2500), async () => (await rival.lock.claim("a")).status)).toEqual(["busy"]);
  child.signal("SIGSTOP");
  expect(await rival.lock("a", () => 1, { wait: "5s" })).toMatchObject({ status: "ran" });
});

test("a blocking tick does not overlap the next", async () => {
  const child = start(`
    const job = await guard.schedule("job", { every: "200ms", lease: "1s" }, () => {
      say("started");
      block(3000);
      say("ended");
      block(300);
      return job.stop();
    });
    await told();`);
  await child.hear();
  let runs = 0;
  await (await redis.open()).schedule("job", { every: "200ms", lease: "1s" }, () => runs++);
  await child.hear();
  expect(runs).toBe(0);
  await soon(() => runs).toBeGreaterThan(0);
});

test("of blocking runs that were claimed together, each is recorded before the next has ended", async () => {
  const child = start(`
    await Promise.all([0, 1, 2, 3, 4].map((n) => guard.once(n, () => { say(n); block(n < 4 ? 100 : 20_000); })));`);
  while ((await child.hear()) < 4);
  const watcher = await redis.open();
  const statuses = () => Promise.all([1, 2, 3, 4].map(async (n) => (await watcher.once.inspect(n)).status));
  await soon(statuses).toEqual(["done", "done", "done", "running"]);
});

test.for(["", "await null;", "await sleep(5);"])(
  "blocking handlers (%j first) are acknowledged one by one",
  async (first) => {
    const chat = (await redis.open()).gather("chat");
    await Promise.all(numbered(12).map((key) => chat.add(key, "hi")));
    const child = start(`
      let runs = 0;
      const handle = async () => { ${first} say(++runs); block(runs < 12 ? 80 : 20_000); };
      await guard.gather("chat").consume(handle, { quiet: "0s" });
      await told();`);
    while ((await child.hear()) < 12);
    await soon(() => chat.depth()).toEqual(depthOf({ inFlight: 1 }));
  },
);

test("two consumers whose handlers block for longer than the lease run each batch once, as a first attempt", async () => {
  const guard = await redis.open();
  const chat = guard.gather("chat");
  await Promise.all(numbered(4).map((key) => chat.add(key, "hi")));
  const body = `
    const runs = [];
    const handle = ({ key }, { attempt }) => { runs.push(key + "#" + attempt); block(1500); };
    await guard.gather("chat").consume(handle, { quiet: "0s", lease: "1s" });
    await told();
    say(runs);`;
  const children = [start(body), start(body)];
  await soon(() => chat.depth()).toEqual(depthOf());
  for (const child of children) child.tell();
  const runs = await Promise.all(children.map((child) => child.hear()));
  expect(runs.flat().sort()).toEqual(["0#1", "1#1", "2#1", "3#1"]);
});

test("a take whose answer lies unread for longer than the lease costs no attempt", async () => {
  const guard = await redis.open();
  const jobs = guard.list(redis.namespace());
  const child = start(`
    const options = { lease: "1s", maxAttempts: 1, side: "left" };
    await (await guard.list("warm").consume(() => {}, options)).stop();
    await guard.list("${jobs.name}").push(["a"]);
    const starting = guard.list("${jobs.name}").consume((value, { attempt }) => say(attempt), options);
    await new Promise(setImmediate);
    say("blocking");
    block(3000);
    await told();`);
  await child.hear();
  await soon(() => jobs.depth()).toEqual(depthOf({ inFlight: 1 }));
  const attempt = child.hear();
  expect(await resultsUntil(attempt, async () => (await jobs.take()).length)).toEqual([0]);
  expect(await attempt).toBe(1);
  expect(await collect(guard.audit.read({ action: "list.recover" }))).toEqual([]);
});

test("a renewal thread that ends is started again, and keeps the leases that it had", async () => {
  const child = start(`
    const [warned, threads] = [[], []];
    process.on("worker", (thread) => threads.push(thread));
    const own = await connect(url, { namespace: guard.namespace, onWarning: ({ message }) => warned.push(message) });
    const outcome = await own.lock("a", async ({ signal }) => {
      await threads[0].terminate();
      await sleep(1000);
      block(3500);
      return signal.aborted;
    }, { lease: "3s" });
    await own.close();
    say([outcome.value, threads.length, warned]);`);
  expect(await child.hear()).toEqual([false, 2, [expect.stringContaining("thread that renews")]]);
});

async function bundledApp(how: "blocks" | "waits") {
  const outfile = join(tempFolder(), "app.cjs");
  const contents = `
    const { connect } = require("./dist/index.cjs");
    connect(${JSON.stringify(redis.server.url)}, { namespace: "${redis.namespace()}" }).then(async (guard) => {
      const work = async (context) => {
        if (${how === "waits"}) await new Promise((resolve) => setTimeout(resolve, 2000));
        else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000);
        return context.signal.aborted;
      };
      console.log(JSON.stringify(await guard.once("a", work, { lease: "1s" })));
      await guard.close();
    });`;
  await build({ stdin: { contents, resolveDir: "." }, outfile, bundle: true, minify: true, platform: "node" });
  return (flags: string[]) =>
    spawnSync(process.execPath, [...flags, outfile], { cwd: join(outfile, ".."), timeout: 20_000 });
}

test("an app that is bundled into one file keeps its lease, and ends by itself", async () => {
  const { status, stdout } = (await bundledApp("blocks"))([]);
  expect([status, JSON.parse(String(stdout))]).toEqual([0, { status: "ran", value: false }]);
});

test("where no thread may start, that is said, and leases are renewed all the same", async () => {
  const permission = process.allowedNodeEnvironmentFlags.has("--permission") ? "permission" : "experimental-permission";
  const { stdout, stderr } = (await bundledApp("waits"))([`--${permission}`, "--allow-fs-read=*"]);
  expect(String(stderr)).toContain("--allow-worker");
  expect(JSON.parse(String(stdout))).toEqual({ status: "ran", value: false });
});

test("a lease is kept when Redis refuses new connections", async () => {
  const { client, port } = redis.server;
  await client.acl("SETUSER", "rotated", "on", ">old", "~*", "&*", "+@all");
  const guard = await redis.open({}, `redis://rotated:old@127.0.0.1:${port}`);
  await client.acl("SETUSER", "rotated", "resetpass", ">new");
  const work = ({ signal }) => sleep(2500, "kept", { signal });
  expect(await guard.lock("a", work, { lease: "1s" })).toEqual({ status: "ran", value: "kept" });
  expect(guard.warnings).toMatchObject([{ code: "AUTH_FAILED" }]);
});

test("a claim whose answer lies unread for longer than the lease is not taken for a crash", async () => {
  const child = start(`
    const options = { lease: "1s", onCrash: "hold" };
    await guard.once("warm", () => {}, options);
    const running = guard.once("a", () => {}, options);
    await new Promise(process.nextTick);
    say("blocking");
    block(3000);
    say(await running);`);
  const watcher = await redis.open();
  await child.hear();
  const status = async () => (await watcher.once.inspect("a")).status;
  await soon(status).toBe("running");
  expect(await resultsUntil(child.hear(), status)).toEqual(["running"]);
});
