import { expect, test } from "vitest";
import type { RouteDelivery } from "../../src/index.js";
import { collect, latch, useRedis } from "../support/guard.js";
import { depthOf, leftovers, numbered, soon } from "../support/queue.js";

const redis = useRedis();
const openRoute = async (name = "orders") => (await redis.open()).route(name);
const event = (...ids: string[]) => ({ ids, body: Buffer.from(String(ids)) });

test("50 copies from two clients make one delivery, with the same bytes and head", async () => {
  const routes = [await openRoute(), await openRoute()];
  const body = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
  const head = { headers: { "x-note": "a\nb ü" }, list: [] };
  const answers = await Promise.all(
    routes.flatMap((route) => numbered(25).map(() => route.accept({ ids: ["evt"], body, head }))),
  );
  expect(answers.filter(({ status }) => status === "accepted")).toHaveLength(1);
  expect(new Set(answers.map(({ id }) => id)).size).toBe(1);
  const seen: RouteDelivery[] = [];
  await routes[0]?.consume((delivery) => seen.push(delivery));
  await soon(() => routes[0]?.depth()).toEqual(depthOf());
  expect(seen).toMatchObject([{ id: answers[0]?.id, eventId: "evt", body, head }]);
  expect(await leftovers(redis.server, redis.namespace())).toEqual([]);
});

test("a body is stored if any id is new, and each id is in the audit log", async () => {
  const guard = await redis.open();
  const route = guard.route("orders");
  const statuses = [];
  for (const ids of ["a", "ab", "ba", "b", "bc"]) statuses.push((await route.accept(event(...ids))).status);
  expect(statuses).toEqual(["accepted", "accepted", "duplicate", "duplicate", "accepted"]);
  expect(await guard.route("other").accept(event("a"))).toMatchObject({ status: "accepted" });
  expect(await collect(guard.audit.read({ key: "c" }))).toMatchObject([{ action: "route.accept", outcome: "added" }]);
  expect(await redis.server.client.info("keyspace")).toContain("expires=0");
});

test("large and small bodies arrive whole, also as a retry and as a dead letter", async () => {
  const route = await openRoute();
  const bodies = [20, 9000, 0, 600_000].map((size) => Buffer.alloc(size, `\n${size}\xff`, "latin1"));
  await Promise.all(bodies.map((body, index) => route.accept({ ids: [index], body, key: "one" })));
  const seen: Buffer[] = [];
  await route.consume(({ body }) => Promise.reject(seen.push(body)), { maxAttempts: 2, backoff: "0s" });
  await soon(() => route.depth()).toEqual(depthOf({ dead: 4 }));
  const { letters } = await route.deadLetters.list();
  expect(seen.map(String)).toEqual(bodies.flatMap((body) => [body, body]).map(String));
  expect(Buffer.concat(letters.map(({ body }) => body)).equals(Buffer.concat(bodies))).toBe(true);
});

test("events with many ids do not share a script call", async () => {
  const route = await openRoute();
  await Promise.all(numbered(4).map((n) => route.accept(event(...numbered(1000).map((id) => `${n}-${id}`)))));
  const [audit] = await redis.server.client.keys(`onceguard:{${redis.namespace()}:*audit`);
  expect(await redis.server.client.xlen(String(audit))).toBe(4);
});

test("an id is new again after keep", async () => {
  const route = await openRoute();
  await route.accept(event("a"), { keep: "50ms" });
  await soon(async () => (await route.accept(event("a"))).status).toBe("accepted");
});

test("an accept whose reply is lost knows the delivery as its own", async () => {
  const { guard, proxy } = await redis.openThroughProxy();
  const route = guard.route("orders");
  await route.accept(event("first"));
  const lost = proxy.loseNext("reply", "route.accept");
  expect(await route.accept(event("first", "second"))).toMatchObject({ status: "accepted" });
  await lost;
  expect(await route.depth()).toEqual(depthOf({ waiting: 2 }));
});

test("a full backlog refuses new events without recording them, and still knows duplicates", async () => {
  const route = await openRoute();
  const limit = { maxBacklog: 1 };
  await route.accept(event("a"), limit);
  await expect(route.accept(event("b"), limit)).rejects.toMatchObject({
    code: "BACKLOG_FULL",
    message: expect.stringContaining("unfinished deliveries"),
  });
  expect(await route.accept(event("a"), limit)).toMatchObject({ status: "duplicate" });
  await route.consume(() => {});
  await soon(() => route.depth()).toEqual(depthOf());
  expect(await route.accept(event("b"), limit)).toMatchObject({ status: "accepted" });
});

test("a retry holds up its own key and no other", async () => {
  const route = await openRoute();
  const seen: string[] = [];
  const handler = ({ eventId }: RouteDelivery) => {
    seen.push(eventId);
    if (eventId === "a1") throw Object.assign(new Error("429"), { retryAfter: "1h" });
  };
  await route.consume(handler, { pollInterval: "1h" });
  for (const id of ["a1", "a2", "b1", "b2", "b3"]) await route.accept({ ...event(id), key: id[0] });
  await soon(() => route.depth()).toEqual(depthOf({ waiting: 1, retrying: 1 }));
  expect(seen).toEqual(["a1", "b1", "b2", "b3"]);
});

test("retries go on for retryFor, and the id stays the same through a requeue", async () => {
  const route = await openRoute();
  const { id } = await route.accept(event("a"));
  const ids = new Set<string>();
  const fail = (delivery: RouteDelivery) => Promise.reject(new Error(`${ids.add(delivery.id).size} id`));
  const consumer = await route.consume(fail, { retryFor: "300ms", backoff: "0s" });
  await soon(() => route.depth()).toEqual(depthOf({ dead: 1 }));
  await consumer.stop();
  const [letter] = (await route.deadLetters.list()).letters;
  expect(letter).toMatchObject({ id, error: "1 id", body: Buffer.from("a") });
  expect(Date.parse(String(letter?.failedAt)) - Date.parse(String(letter?.acceptedAt))).toBeGreaterThanOrEqual(300);

  await route.deadLetters.requeue([id]);
  const again = latch<unknown>();
  await route.consume((delivery, { attempt }) => again.open([delivery.id, attempt]));
  expect(await again.opened).toEqual([id, 1]);
});

test("stop gives back what it took and did not start, with no attempt counted", async () => {
  const route = await openRoute();
  await Promise.all(numbered(3000).map((id) => route.accept(event(id))));
  const seen: string[] = [];
  while (seen.length < 3000) {
    const enough = latch();
    const goal = Math.min(seen.length + 200, 3000);
    const consumer = await route.consume(
      ({ eventId }, { attempt }) => seen.push(attempt === 1 ? eventId : "again") >= goal && enough.open(),
      { concurrency: 64 },
    );
    await enough.opened;
    await consumer.stop();
  }
  expect(seen).toEqual(numbered(3000));
  expect(await route.depth()).toEqual(depthOf());
});

test("bad events are refused by name", async () => {
  const route = await openRoute();
  await expect(route.accept(event())).rejects.toThrow(/at least one id/);
  await expect(route.accept(event("undefined"))).rejects.toThrow(/missing from the event/);
  await expect(route.accept(event(...numbered(1001)))).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
  await expect(route.accept(event(...numbered(99).map((id) => id.padEnd(2000))))).rejects.toThrow(/list of ids/);
  await expect(route.accept({ ids: ["a"], body: "text" as never })).rejects.toThrow(/body/);
  await expect(route.accept({ ...event("a"), head: 1n })).rejects.toThrow(/head/);
});
