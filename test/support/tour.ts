// One use of every feature, for tests that vary what lies underneath. `round` keeps the names of two tours apart.
import { join } from "node:path";
import { expect } from "vitest";
import type { Guard } from "../../src/index.js";
import { readJsonLines } from "./audit.js";
import { runCli, tempFolder } from "./cli.js";
import { collect, latch } from "./guard.js";
import { SOON, serve, startTarget } from "./service.js";

/** What a tour needs besides the documented rules. */
export const TOUR_RULES = ["~jobs*", "~orders:*", "&news*", "&redis-audit-log"];

const many = (count: number) => Array.from({ length: count }, (_, index) => String(index));
const statuses = (outcomes: { status: string }[]) => [...new Set(outcomes.map(({ status }) => status))];

async function once(guard: Guard, round: string) {
  const run = (value: string) => Promise.all(many(40).map((n) => guard.once([round, n], () => value.repeat(+n * 200))));
  expect(statuses(await run("a"))).toEqual(["ran"]);
  expect(await run("b")).toEqual(many(40).map((n) => ({ status: "duplicate", value: "a".repeat(+n * 200) })));
  expect(await collect(guard.once.search(`["${round}"`))).toHaveLength(40);

  const { token, fence } = await guard.once.claim(round);
  const waiter = guard.once(round, () => "second", { wait: "20s" });
  await guard.once.renew(round, token, { progress: "half" });
  expect(await collect(guard.leases({ kind: "once" }))).toContainEqual(expect.objectContaining({ key: round }));
  await guard.once.complete(round, token, "first");
  expect(await waiter).toEqual({ status: "duplicate", value: "first" });
  expect(await guard.once.reset(round, { fence, status: "done" })).toEqual({ status: "reset" });
}

async function lock(guard: Guard, round: string) {
  let [inside, peak] = [0, 0];
  const work = async ({ progress }) => {
    peak = Math.max(peak, ++inside);
    await progress("busy");
    inside--;
  };
  const outcomes = await Promise.all(many(12).map(() => guard.lock(round, work, { wait: "20s", limit: 2 })));
  expect([statuses(outcomes), peak]).toEqual([["ran"], 2]);
}

async function schedule(guard: Guard, round: string) {
  const ticks: number[] = [];
  const start = () => guard.schedule(round, { every: "100ms" }, ({ tick }) => ticks.push(+tick));
  const jobs = [await start(), await start()];
  await expect.poll(() => ticks.length, SOON).toBeGreaterThan(2);
  await Promise.all(jobs.map((job) => job.stop()));
  expect(new Set(ticks).size).toBe(ticks.length);
  expect(await collect(guard.schedule.list())).toContainEqual(expect.objectContaining({ name: round }));
}

async function list(guard: Guard, round: string) {
  // Braces decide the slot, and an empty pair does not.
  for (const name of [`jobs-${round}`, `jobs{${round}}`, `jobs{}${round}`]) {
    const [jobs, handled] = [guard.list(name), [] as string[]];
    await jobs.push(["popped", "bad"]);
    expect([await jobs.peek(), await jobs.pop()]).toEqual(["popped", ["popped"]]);
    const handle = (value: string) => (value === "bad" ? Promise.reject(new Error("no")) : handled.push(value));
    const consumer = await jobs.consume(handle, { maxAttempts: 2, backoff: "10ms" });
    await expect.poll(() => jobs.depth(), SOON).toEqual({ waiting: 0, inFlight: 0, retrying: 0, dead: 1 });
    await jobs.push(many(5));
    await expect.poll(() => handled, SOON).toEqual(many(5));
    await consumer.stop();
    expect(await guard.queues()).toContainEqual(expect.objectContaining({ name, dead: 1 }));
    expect(await jobs.deadLetters.requeue("all")).toEqual({ count: 1 });
    expect(await jobs.pop({ side: "left" })).toEqual(["bad"]);
  }
}

async function gather(guard: Guard, round: string) {
  const handle = ({ values }) => values;
  const joined = await Promise.all(many(3).map((n) => guard.gather(round).join("chat", n, handle, { maxItems: 3 })));
  expect(joined.filter(({ status }) => status === "ran")).toEqual([{ status: "ran", value: many(3) }]);
}

async function channel(guard: Guard, round: string) {
  const heard = latch<string>();
  const listener = await guard.channel(`news-${round}`).listen(heard.open);
  await guard.channel(`news-${round}`).publish(["hello"]);
  expect(await heard.opened).toBe("hello");
  await listener.stop();
}

async function tracker(guard: Guard, round: string) {
  const track = async (action: string, keySuffix: string) =>
    guard.track(many(10).map((n) => ({ action, keyPrefix: `orders:${round}`, itemId: n, keySuffix })));
  const each = (fields: object) => many(10).map(() => fields);
  expect(await track("add", "in_progress")).toMatchObject(each({ success: true }));
  expect(await track("update", "completed")).toMatchObject(each({ inProgressCleared: true }));
  expect(await track("add", "in_progress")).toMatchObject(each({ success: false, status: "completed" }));
  await track("delete", "completed");
  expect(await track("check", "completed")).toMatchObject(each({ isMember: false }));
}

async function audit(guard: Guard, round: string) {
  const actions = async () => (await collect(guard.audit.read())).filter(({ key }) => key.includes(round));
  const features = async () => [...new Set((await actions()).map(({ action }) => action.split(".")[0]))];
  await expect.poll(features, SOON).toEqual(expect.arrayContaining(["once", "lock", "schedule", "list", "track"]));
  expect((await guard.audit.totals({ since: "1h", points: 1 }))[0].ran).toBeGreaterThan(50);
  expect((await guard.doctor()).filter(({ level }) => level === "problem")).toEqual([]);
}

export async function tourLibrary(guard: Guard, round: string) {
  await Promise.all([once, lock, schedule, list, gather, channel, tracker].map((visit) => visit(guard, round)));
  await audit(guard, round);
}

export async function tourCommandLine(url: string, guard: Guard, variables = {}) {
  const env = { ONCEGUARD_REDIS_URL: url, ONCEGUARD_NAMESPACE: guard.namespace, ...variables };
  const run = (...args: string[]) => runCli(args, { env });
  const file = join(tempFolder(), "audit.jsonl");
  expect(await run("once", "cli", "--", "echo", "ran")).toMatchObject({ status: 0, stdout: "ran\n" });
  expect(await run("once", "cli", "--", "echo", "ran")).toMatchObject({ status: 0, stdout: "" });
  expect(await run("lock", "cli", "--", "echo", "ran")).toMatchObject({ status: 0, stdout: "ran\n" });
  expect(await run("push", "jobs-cli", "a")).toMatchObject({ status: 0 });
  expect(await run("pop", "jobs-cli")).toMatchObject({ status: 0, stdout: "a\n" });
  expect(await run("audit", "export", file)).toMatchObject({ status: 0 });
  expect(readJsonLines(file)).toContainEqual(expect.objectContaining({ key: "cli", outcome: "duplicate" }));
  expect(await guard.audit.sinks()).toHaveLength(1);
}

export async function tourService(guard: Guard) {
  const target = await startTarget();
  const api = await serve(guard, { routes: { in: { key: "body.id", unsigned: true, forward: target.url } } });
  const { token } = await api.call("once/claim", { key: "http" });
  await api.call("once/complete", { key: "http", token, value: 7 });
  expect(await api.call("once/claim", { key: "http" })).toMatchObject({ status: "duplicate", value: 7 });
  const answers = await Promise.all(many(6).map(async (n) => (await api.hook("in", `{"id":${+n % 2}}`)).json()));
  expect(answers.filter(({ status }) => status === "accepted")).toHaveLength(2);
  await target.got(2);
  expect(target.bodies().sort()).toEqual(['{"id":0}', '{"id":1}']);
  expect(await api.lines("audit?key=http")).toHaveLength(3);
  expect((await api.request("/readyz")).status).toBe(200);
  return api;
}
