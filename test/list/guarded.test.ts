// A handler that wraps its work in a guard, and takes no notice of the answer.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { collect, useRedis } from "../support/guard.js";
import { startGuardProcess } from "../support/process.js";
import { depthOf, leftovers, soon } from "../support/queue.js";

const redis = useRedis();
const QUICK = { backoff: "20ms", maxAttempts: 2 };

async function openList() {
  const guard = await redis.open();
  const list = guard.list(redis.namespace());
  const outcomes = async () => (await collect(guard.audit.read({ key: list.name }))).map(({ outcome }) => outcome);
  await list.push(["a"]);
  return { guard, list, outcomes };
}

test("the value of a killed consumer waits for its once key, and is then done", async () => {
  const { guard, list } = await openList();
  const child = startGuardProcess(
    redis.server.url,
    { namespace: redis.namespace() },
    `const work = () => { say("started"); return sleep(60_000); };
     await guard.list("${list.name}").consume(async (value) => { await guard.once(value, work, { lease: "3s" }); }, { lease: "1s" });
     await told();`,
  );
  await child.hear();
  child.signal("SIGKILL");
  const [work, attempts] = [vi.fn(), [] as number[]];
  const handle = async (value: string, { attempt }) => {
    attempts.push(attempt);
    await sleep(1);
    await guard.once(value, work);
  };
  await list.consume(handle, QUICK);
  await soon(() => list.depth()).toEqual(depthOf());
  expect(work).toHaveBeenCalledOnce();
  expect(attempts.length).toBeGreaterThan(2);
  expect(new Set(attempts)).toEqual(new Set([2]));
  expect([guard.warnings, await leftovers(redis.server, redis.namespace())]).toEqual([[], []]);
});

test("only the value whose lock was busy waits, also if its handler throws for that", async () => {
  const { guard, list, outcomes } = await openList();
  const { token } = await guard.lock.claim("a");
  await list.push(["b"]);
  const [calls, done] = [[] as string[], [] as string[]];
  const handle = async (value: string) => {
    calls.push(value);
    const { status } = await guard.lock(value, () => done.push(value));
    await sleep(20);
    if (status === "busy" && calls.length % 2 === 0) throw new Error("Busy.");
  };
  await list.consume(handle, { ...QUICK, concurrency: 2 });
  await soon(async () => (await outcomes()).filter((outcome) => outcome === "deferred").length).toBeGreaterThan(3);
  await guard.lock.release("a", token);
  await soon(() => list.depth()).toEqual(depthOf());
  expect([done, calls.filter((value) => value === "b")]).toEqual([["b", "a"], ["b"]]);
});

test.for([
  ["held", { attempts: 2, error: "Its work did not run: the once key a is held for a person." }],
  ["mismatch", { attempts: 1, error: expect.stringContaining("another fingerprint") }],
  ["running", { attempts: 0, error: expect.stringContaining("running elsewhere") }],
] as const)("a value whose key stays %s ends as a dead letter that says so", async ([status, letter]) => {
  const { guard, list } = await openList();
  const { token } = await guard.once.claim("a", { fingerprint: status === "mismatch" ? 1 : 2 });
  if (status === "held") await guard.once.release("a", token, { hold: true });
  const work = vi.fn();
  await list.consume((value) => guard.once(value, work, { fingerprint: 2 }), { ...QUICK, retryFor: "300ms" });
  await soon(() => list.depth()).toEqual(depthOf({ dead: 1 }));
  expect((await list.deadLetters.list()).letters).toMatchObject([{ value: "a", ...letter }]);
  expect(work).not.toHaveBeenCalled();
});

test("a handler that gets its key after all, or that is told to ignore refusals, is acknowledged", async () => {
  const { guard, list, outcomes } = await openList();
  const { token } = await guard.once.claim("a");
  const ignoring = await list.consume((value) => guard.once(value, () => {}), { onRefusal: "ignore" });
  await soon(() => list.depth()).toEqual(depthOf());
  await ignoring.stop();

  await list.push(["a"]);
  await list.consume(async (value) => {
    await guard.once(value, () => {});
    await guard.once.release(value, token);
    await guard.once(value, () => {});
  });
  await soon(() => list.depth()).toEqual(depthOf());
  expect(await outcomes()).not.toContain("deferred");
});

test("a gather's batch that waits holds up its key, and keeps its values", async () => {
  const guard = await redis.open();
  const [chat, handled] = [guard.gather("chat"), [] as unknown[]];
  const { token } = await guard.once.claim("first");
  await chat.add("ann", "first");
  await chat.consume(({ values }) => guard.once(values[0], () => handled.push(values)), { ...QUICK, quiet: "0s" });
  await soon(() => collect(guard.audit.read({ outcome: "deferred" }))).not.toEqual([]);
  await chat.add("ann", "second");
  await guard.once.release("first", token);
  await soon(() => chat.depth()).toEqual(depthOf());
  expect(handled).toEqual([["first"], ["second"]]);
});

test.for([
  ["its own lock", (guard, work) => guard.lock("own", () => [work(), guard.lock("own", work)][1]), "same handler"],
  ["a lock inside once", (guard, work) => guard.once("a", () => [work(), guard.lock("taken", work)][1]), "inside once"],
])("a handler that is refused %s is not run again, and its value is kept", async ([, handle, cause]) => {
  const { guard, list } = await openList();
  await guard.lock.claim("taken");
  const work = vi.fn();
  await list.consume(() => handle(guard, work), QUICK);
  await soon(() => list.depth()).toEqual(depthOf({ dead: 1 }));
  expect((await list.deadLetters.list()).letters).toMatchObject([{ error: expect.stringContaining(cause) }]);
  expect(work).toHaveBeenCalledOnce();
});

test("of once keys that a handler asks for together, it waits only for one that runs elsewhere", async () => {
  const { guard, list, outcomes } = await openList();
  const { token } = await guard.once.claim("elsewhere");
  const ran: string[] = [];
  const run = (key: string) => guard.once(key, () => sleep(20).then(() => ran.push(key)));
  await list.consume(() => Promise.all(["twice", "twice", "elsewhere"].map(run)), QUICK);
  await soon(outcomes).toContain("deferred");
  await guard.once.release("elsewhere", token);
  await soon(() => list.depth()).toEqual(depthOf());
  expect(ran).toEqual(["twice", "elsewhere"]);
});
