// Data of the release opens whole, and every feature goes on from where it stood. The tests of a namespace share one
// migration, and each changes only its own keys.
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import type { Guard } from "../../src/index.js";
import { loggedIds } from "../support/audit.js";
import { latch } from "../support/guard.js";
import { depthOf, soon } from "../support/queue.js";
import { expectReplays, expectWhole } from "./checks.js";
import {
  AUDIT_MAX_BYTES,
  FINGERPRINT,
  ITEM,
  keyOf,
  LINK,
  NAMESPACES,
  QUEUE_KEYS,
  QUEUES,
  RARELY,
  targetOn,
  textOf,
} from "./contents.js";
import { fixture, type Namespace, startWithFixture } from "./fixture.js";

// As after Redis's clock was set back by a day. Otherwise the clock alone would make fences rise.
const lastFence = (Date.now() + 86_400_000) * 1000;

describe.each(Object.keys(NAMESPACES) as Namespace[])("%s", (namespace) => {
  const { notes, seen, log } = fixture.namespaces[namespace];
  let server: Awaited<ReturnType<typeof startWithFixture>>;
  let guard: Guard;
  beforeAll(async () => {
    server = await startWithFixture(namespace, { lastFence });
    guard = await server.open();
  });
  afterAll(() => server.stop());

  // First, since the others change what it looks at.
  test("it opens whole", () => expectWhole(guard));

  test("finished keys replay their results", async () => {
    await expectReplays(guard);
    expect(await guard.once("omitted", vi.fn())).toMatchObject({
      status: "duplicate",
      omitted: "result is a function",
    });
    expect(await guard.once.claim("link")).toMatchObject({
      status: "duplicate",
      link: LINK,
      fence: seen.once.link.fence,
    });
  });

  test("a fingerprint binds a finished, doubtful, crashed or running key, but not one that plainly failed", async () => {
    const other = { fingerprint: "other" };
    for (const key of ["fingerprint", "all at once", "doubtful", "crashed", "running"]) {
      expect(await guard.once(key, vi.fn(), other), key).toEqual({ status: "mismatch" });
    }
    expect(await guard.once("failed", ({ attempt }) => attempt, other)).toEqual({ status: "ran", value: 2 });
  });

  test("doubtful, crashed and expired keys run, with higher fences", async () => {
    for (const [key, attempt] of Object.entries({ doubtful: 2, crashed: 2, expired: 1 })) {
      const claim = await guard.once.claim(key, { fingerprint: FINGERPRINT });
      expect(claim, key).toMatchObject({ status: "claimed", attempt });
      expect(claim.fence).toBeGreaterThan(lastFence);
    }
  });

  test("held keys wait for a person", async () => {
    for (const key of ["held", "crashed and held"]) {
      expect(await guard.once(key, vi.fn())).toEqual({ status: "held" });
      expect(await guard.once.reset(key, { fence: seen.once[key].fence })).toEqual({ status: "reset" });
      expect(await guard.once(key, () => 1)).toEqual({ status: "ran", value: 1 });
    }
  });

  test("a running key is renewed and completed with its token, on the terms of its claim", async () => {
    const { fence } = seen.once.running;
    expect(await guard.once("running", vi.fn())).toEqual({ status: "running" });
    expect(await guard.once.renew("running", notes.once.running)).toMatchObject({ status: "renewed", fence });
    await guard.once.complete("running", notes.once.running, "late");
    const state = await guard.once.inspect("running");
    expect(state).toMatchObject({ status: "done", value: "late", fence, link: LINK });
    expect(Date.parse(state.expiresAt)).toBeGreaterThan(Date.now() + 3649 * 86_400_000);
  });

  test("locks keep their holders and limits, and waiters that are gone block nobody", async () => {
    const { lock } = guard;
    expect(await lock.claim("shared", { limit: 5 })).toEqual({ status: "busy" });
    await lock.release("shared", notes.lock.shared[1]);
    expect((await lock.claim("shared", { limit: 3 })).fence).toBeGreaterThan(lastFence);
    expect(await lock.claim("crashed")).toMatchObject({ status: "claimed" });

    expect(await lock.claim("awaited")).toEqual({ status: "busy" });
    const waiting = lock("awaited", () => "my turn", { wait: "20s" });
    await lock.release("awaited", notes.lock.awaited);
    expect(await waiting).toEqual({ status: "ran", value: "my turn" });
    expect(await lock.inspect("awaited")).toMatchObject({ status: "free", waiting: 0 });
  });

  test("ids stay known, also those of a route that is no longer listed", async () => {
    const accept = (name: string, id: string) => guard.route(name).accept({ ids: [id], body: Buffer.of(1) });
    for (const [name, { id }] of Object.entries<{ id: string }>(notes.route.added)) {
      expect(await accept("hooks", name)).toEqual({ status: "duplicate", id });
      expect(await accept("hooks", `also ${name}`)).toEqual({ status: "duplicate", id });
      expect(await QUEUES.gather.add(QUEUES.gather.open(guard), name)).toEqual({ status: "duplicate" });
    }
    expect(await accept("forgotten", "old event")).toEqual({ status: "duplicate", id: notes.forgotten });
    expect(await accept("forgotten", "free-1")).toMatchObject({ status: "accepted" });
  });

  test.each(Object.keys(QUEUES))("a %s drains in order", async (kind) => {
    const { open, textsOf, options } = QUEUES[kind];
    const queue = open(guard);
    const handled: string[] = [];
    const attempts: Record<string, number> = {};
    await queue.consume((content, { attempt }) => {
      handled.push(...textsOf(content));
      attempts[textsOf(content)[0]] = attempt;
    }, options);
    const numbersOf = (key: string) => handled.filter((text) => keyOf(text) === key);
    const expectHandled = (key: string, numbers: number[]) =>
      expect(numbersOf(key)).toEqual(numbers.map((number) => textOf(`${key}-${number}`)));

    // Only in a list do later values pass one that is running or waits for its retry.
    const blocked = kind === "list" ? 0 : 2;
    await soon(() => queue.depth()).toEqual(depthOf({ waiting: 3 * blocked, inFlight: 2, retrying: 1, dead: 1 }));
    expectHandled("running", blocked ? [] : [2, 3]);
    await queue.complete(notes[kind].running);
    await queue.complete(notes[kind].lapsing);
    expect(await queue.deadLetters.requeue("all")).toEqual({ count: 1 });
    await soon(() => queue.depth()).toEqual(depthOf({ waiting: blocked, retrying: 1 }));

    const expected = { dead: [2, 3, 1], later: blocked ? [] : [2, 3], running: [2, 3], lapsing: [2, 3] };
    for (const key of QUEUE_KEYS) expectHandled(key, expected[key] ?? [1, 2, 3]);
    expect(attempts).toMatchObject({ "due-1": 2, "crashed-1": 2, "dead-1": 1, "free-1": 1 });
  });

  test("the rest of a half-finished take is completed", async () => {
    const list = guard.list("bulk");
    expect(await list.depth()).toEqual(depthOf({ inFlight: 3 }));
    await Promise.all(notes.sharedTake.map((token: string) => list.complete(token)));
    expect(await list.depth()).toEqual(depthOf());
  });

  test("schedules stay paused or held, and run on request", async () => {
    const { schedule } = guard;
    const ran = latch<number>();
    const job = await schedule("paused", RARELY, ({ fence }) => ran.open(fence));
    await schedule.runNow("paused");
    const fence = await ran.opened;
    await job.stop();
    expect(fence).toBeGreaterThan(lastFence);
    expect(await schedule.inspect("paused")).toMatchObject({ paused: true, lastRun: { outcome: "completed", fence } });

    expect(await schedule.runNow("held")).toEqual({ status: "queued" });
    await schedule.complete("running", notes.schedule.running);
    expect(await schedule.inspect("running")).toMatchObject({ status: "idle", lastRun: { outcome: "completed" } });
  });

  test("tracked items keep their state", async () => {
    const add = (itemId: string) => guard.track({ ...ITEM, action: "add", itemId, keySuffix: "in_progress" });
    expect(await add("begun")).toMatchObject({ success: false, status: "in_progress", heldBy: ITEM.parentExecution });
    expect(await add("ended")).toMatchObject({ success: false, status: "completed", state: { status: "sent" } });
    expect(await add("new")).toMatchObject({ success: true });
  });

  test.each(["behind", "torn"])("the sink that was %s goes on with no row twice or missing", async (name) => {
    await guard.lock("a new event", () => {});
    const ids = await loggedIds(guard);
    const rows = [...notes.sinks[name]];
    expect(await guard.audit.sink(name).export(targetOn(rows))).toMatchObject({ status: "exported", missed: 0 });
    expect(new Set(rows).size).toBe(rows.length);
    expect(rows).toEqual(expect.arrayContaining(ids));
    expect(ids.length).toBeGreaterThan(log.length);
  });

  // Last, since it pushes the release's events out of the log.
  test("the audit log keeps to the size that the release stored", async () => {
    const keys = Array.from({ length: 3000 }, (_, index) => String(index).padEnd(500, "k"));
    await Promise.all(keys.map((key) => guard.lock.claim(key)));
    // Calls on every partition, since trimming rides on them.
    const events = () =>
      Promise.all(keys.slice(0, 30).map((key) => guard.lock.inspect(key))).then(() => guard.audit.lag());
    await soon(events).toBeLessThan(log.length + (2 * AUDIT_MAX_BYTES) / 500);
  });
});
