import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/index.js";
import { collect } from "../support/guard.js";
import { numbered, soon } from "../support/queue.js";
import { startRedis } from "../support/redis.js";

const MB = 1024 * 1024;

async function open(maxmemory, ...settings) {
  const server = await startRedis(["--maxmemory", maxmemory, ...settings]);
  onTestFinished(() => server.stop());
  const guard = await connect(server.url, { onWarning() {} });
  onTestFinished(() => guard.close({ wait: "0s" }));
  const { client } = server;
  const sizeOf = (name) => client.memory("USAGE", `onceguard:{default:0}:${name}`, "SAMPLES", 0);
  return { guard, server, client, sizeOf };
}

/** Calls `add` until it is refused. */
async function fill(add) {
  for (let count = 0; count < 2000; count++) {
    const error = await add(count).then(
      () => undefined,
      (refusal) => refusal,
    );
    if (error !== undefined) return { count, error };
  }
  throw new Error("Nothing was refused.");
}

test("on 25 MB the audit log stays within its share, and other programs go on writing", async () => {
  const { guard, client, sizeOf } = await open("25mb");
  const lock = guard.as({ link: `https://example.com/${"x".repeat(1000)}` }).lock;
  let largest = 0;
  for (let run = 0; run < 12_000; run++) {
    expect((await lock("job", () => {})).status).toBe("ran");
    if (run % 500 === 0) largest = Math.max(largest, await sizeOf("audit"));
  }
  expect(largest).toBeGreaterThan(2 * MB);
  expect(largest).toBeLessThan(4.5 * MB);
  expect(await client.set("other", "x".repeat(5 * MB))).toBe("OK");
}, 60_000);

test("the log gives way to results, and results stop short of the reserve of other programs", async () => {
  const { guard, client, sizeOf } = await open("12mb");
  const result = "x".repeat(2000);
  const run = (round) => Promise.all(numbered(10).map((n) => guard.once([round, n], () => result)));
  const { count, error } = await fill(run);
  expect(error.code).toBe("OUT_OF_MEMORY");
  expect(count).toBeGreaterThan(300);
  await soon(() => guard.once.inspect("any").then(() => sizeOf("audit"))).toBeLessThan(0.4 * MB);
  expect(await client.set("other", "x".repeat(100_000))).toBe("OK");
  expect((await run(0)).map(({ status }) => status)).toEqual(Array(10).fill("duplicate"));
});

test.each(["noeviction", "volatile-lru"])("stuck routes are refused, and the rest work, under %s", async (policy) => {
  const { guard, client } = await open("64mb", "--maxmemory-policy", policy);
  const body = Buffer.alloc(MB / 4);
  const counts = [];
  for (const name of ["a", "b", "c"]) {
    const { count, error } = await fill((id) => guard.route(name).accept({ ids: [id], body }));
    expect(error).toMatchObject({ code: "BACKLOG_FULL", message: expect.stringContaining(`route ${name}`) });
    counts.push(count);
  }
  expect(counts[0]).toBeGreaterThan(50);
  expect(counts[2]).toBeGreaterThan(20);
  expect(await guard.route("a").accept({ ids: [0], body })).toMatchObject({ status: "duplicate" });
  expect(await guard.route("healthy").accept({ ids: [0], body })).toMatchObject({ status: "accepted" });
  expect(await guard.once("new", () => 1)).toMatchObject({ status: "ran" });
  expect(await client.set("other", "x".repeat(MB))).toBe("OK");
});

test("dead letters count, and a refused id is accepted once they are discarded", async () => {
  const { guard } = await open("16mb");
  const [route, body] = [guard.route("hooks"), Buffer.alloc(MB / 4)];
  await route.consume(() => Promise.reject(new Error("down")), { maxAttempts: 1 });
  const { count } = await fill((id) => route.accept({ ids: [id], body }));
  await soon(route.depth).toMatchObject({ dead: count });
  const again = () => route.accept({ ids: [count], body: Buffer.alloc(MB) });
  await expect(again()).rejects.toMatchObject({ code: "BACKLOG_FULL" });
  await route.deadLetters.discard("all");
  expect(await again()).toMatchObject({ status: "accepted" });
});

test("a gather and a consumed list have the same bound, and a plain list has none", async () => {
  const { guard } = await open("48mb");
  const value = "x".repeat(MB / 4);
  expect((await fill((key) => guard.gather("chats").add(key, value))).error.code).toBe("BACKLOG_FULL");
  const list = guard.list("jobs");
  await list.take();
  const { count, error } = await fill(() => list.push([value]));
  expect(error).toMatchObject({ code: "BACKLOG_FULL", message: expect.stringContaining("list jobs") });
  expect((await list.depth()).waiting).toBe(count);
  for (let index = 0; index < count + 5; index++) await guard.list("plain").push([value]);
});

test.each([
  ["overlap", [["jobs", "jobs", "jobs", "jobs"]]],
  ["alternate with those to another list", [["jobs"], ["other"]]],
])("a list keeps to its share when pushes %s", async (_, turns) => {
  const { guard, client } = await open("24mb");
  await guard.list("jobs").take();
  const push = (name) => guard.list(name).push([name === "jobs" ? "x".repeat(100_000) : "x"]);
  const refused = new Set();
  for (let round = 0; round < 400; round++) {
    const names = turns[round % turns.length];
    await Promise.all(names.map((name) => push(name).catch(({ code }) => refused.add(`${name} ${code}`))));
  }
  expect([...refused]).toEqual(["jobs BACKLOG_FULL"]);
  expect(await client.memory("USAGE", "jobs", "SAMPLES", 0)).toBeLessThan(9 * MB);
});

test.each(["+memory", "-memory"])("a few large values do not make a long list count as full, with %s", async (rule) => {
  const { guard, client } = await open("64mb");
  await client.acl("SETUSER", "default", rule);
  const list = guard.list("jobs");
  await list.take();
  await list.push(numbered(2000));
  for (let count = 0; count < 4; count++) await list.push(["x".repeat(MB)]);
  expect((await list.depth()).waiting).toBe(2004);
});

test("refusals bring the next sweep forward, so work starts soon after results expire", async () => {
  const { guard, client } = await open("0");
  for (let key = 0; key < 30; key++) await guard.once(key, () => "x".repeat(100_000), { keep: "1s" });
  // As after a minute of refusals: the budget is spent, and no event has kept the sweep frequent.
  const state = await client.hgetBuffer("onceguard:{default:0}:leases", "state");
  state.writeDoubleLE(Date.now() + 60_000, 56);
  state.writeDoubleLE(0, 72);
  await client.hset("onceguard:{default:0}:leases", "state", state);
  const used = Number(/used_memory:(\d+)/.exec(await client.info("memory"))[1]);
  await client.config("SET", "maxmemory", Math.round(used * 1.07));
  await expect.poll(() => guard.once("new", () => 1), { timeout: 10_000 }).toMatchObject({ status: "ran" });
});

test("pushes keep their order across a look at the list's share", async () => {
  const { guard } = await open("200mb");
  const list = guard.list("jobs");
  await list.take();
  const values = numbered(400).map((n) => n.padEnd(20_000));
  await Promise.all(values.map((value) => list.push([value])));
  expect((await list.pop({ max: 400 })).map(Number)).toEqual(values.map(Number));
});

test("jobs that connect, run keys with a short keep and close leave a level number of records", async () => {
  const { server, client } = await open("0");
  for (let job = 0; job < 40; job++) {
    const guard = await connect(server.url);
    await Promise.all(numbered(10_000).map((n) => guard.once([job, n], () => {}, { keep: "50ms" })));
    await guard.close();
  }
  expect(await client.hlen("onceguard:{default:0}:records:3")).toBeLessThan(50_000);
}, 60_000);

test("deliveries that keep failing log their first attempt and their end, and only so many others", async () => {
  const { guard } = await open("0");
  const route = guard.route("hooks");
  await Promise.all(numbered(200).map((id) => route.accept({ ids: [id], body: Buffer.alloc(1) })));
  const options = { maxAttempts: 30, backoff: "1ms", maxBackoff: "1ms", concurrency: 100 };
  await route.consume(() => Promise.reject(new Error("down")), options);
  await soon(route.depth).toMatchObject({ dead: 200 });

  const events = await collect(guard.audit.read());
  const withOutcome = (outcome) => events.filter((event) => event.outcome === outcome);
  expect(withOutcome("failed").filter(({ attempt }) => attempt === 1)).toHaveLength(200);
  expect(withOutcome("dead")).toHaveLength(200);
  expect(events.length).toBeLessThan(1700);
  const [totals] = await guard.audit.totals({ since: "1h", until: Date.now() + 1000, points: 1 });
  expect(totals.failed).toBe(200 * 30);
});

test("doctor says what takes the memory, and how long the rest lasts", async () => {
  const { guard } = await open("64mb");
  await guard.route("payments").accept({ ids: ["a"], body: Buffer.alloc(3 * MB) });
  let round = 0;
  const summary = async () => {
    await guard.once(round++, () => "x".repeat(4000));
    return (await guard.doctor()).find(({ check }) => check === "memory").summary;
  };
  await expect
    .poll(summary, { timeout: 15_000 })
    .toMatch(
      /of 64.00M\. This namespace takes .*: route payments 3.0 MB, results and ids .* a day, the rest lasts \d+ /,
    );
});
