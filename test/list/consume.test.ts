import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { collect, latch, useRedis } from "../support/guard.js";
import { depthOf, leftovers, numbered, soon } from "../support/queue.js";

const redis = useRedis();

async function openList() {
  const guard = await redis.open();
  return { guard, list: guard.list(redis.namespace()), name: redis.namespace() };
}

const blockedClients = async () => /blocked_clients:(\d+)/.exec(await redis.server.client.info("clients"))?.[1];

test("values arrive in order as exact strings, and leave nothing behind", async () => {
  const { list, name } = await openList();
  const values = ["", " a ", '{"id": 820982911946154508}', "ü😀\0\r\n", "same", "same", "x".repeat(3_000_000), "[]"];
  await list.push(values);
  expect(await list.peek({ side: "left" })).toBe("[]");
  const seen: string[] = [];
  const worker = await list.consume((value) => seen.push(value));
  await soon(() => seen.length).toBe(values.length);
  await worker.stop();
  await worker.done;
  expect(seen).toEqual(values);
  expect(await list.depth()).toEqual(depthOf());
  expect(await leftovers(redis.server, name)).toEqual([]);
});

test("large values survive a failure, and leave nothing behind", async () => {
  const { list, name } = await openList();
  const values = numbered(12).map((number) => number.padEnd(5000));
  await list.push(values);
  const [failed, ...rest] = await list.take({ max: 12, backoff: "0s" });
  await list.release(String(failed?.token));
  await Promise.all(rest.map(({ token }) => list.complete(token)));
  const [again] = await list.take();
  expect([again, ...rest].map((taken) => taken?.value)).toEqual(values);
  await list.complete(String(again?.token));
  expect(await leftovers(redis.server, name)).toEqual([]);
});

test("an idle consumer is woken by a plain LPUSH, without polling", async () => {
  const { list, name } = await openList();
  const seen: string[] = [];
  await list.consume((value) => seen.push(value), { pollInterval: "1h" });
  for (const values of [["a"], ["b", "c", "d"]]) {
    await soon(blockedClients).toBe("1");
    await redis.server.client.lpush(name, ...values);
    await soon(() => seen.at(-1)).toBe(values.at(-1));
  }
  expect(seen).toEqual(["a", "b", "c", "d"]);
});

test("the left end is polled, and a full take is followed at once by the next", async () => {
  const { list } = await openList();
  await list.push(numbered(100), { side: "right" });
  const seen: string[] = [];
  const worker = await list.consume((value) => seen.push(value), { side: "left", pollInterval: "1h", concurrency: 7 });
  await soon(() => seen).toEqual(numbered(100));
  await worker.stop();
  await list.consume((value) => seen.push(value), { side: "left", pollInterval: "20ms" });
  await list.push(["late"]);
  await soon(() => seen.at(-1)).toBe("late");
});

test("a slow consumer takes no more than its concurrency, and stop finishes those", async () => {
  const { list } = await openList();
  await list.push(numbered(100));
  const gate = latch();
  const finished: string[] = [];
  const worker = await list.consume(async (value) => finished.push(await gate.opened.then(() => value)), {
    concurrency: 40,
  });
  await soon(() => list.depth()).toEqual(depthOf({ waiting: 60, inFlight: 40 }));
  const stopped = worker.stop();
  gate.open();
  await stopped;
  expect(await list.depth()).toEqual(depthOf({ waiting: 60 }));
  expect([...finished, ...(await list.pop({ max: 100 }))]).toEqual(numbered(100));
});

test.each(["right", "left"] as const)("stop in full flow gives the rest back to the %s, in order", async (side) => {
  const { list, name } = await openList();
  await list.push(numbered(20_000), { side: side === "left" ? "right" : "left" });
  const seen: string[] = [];
  for (let round = 1; round <= 10; round++) {
    const enough = latch();
    const worker = await list.consume((value) => seen.push(value) > round * 500 && enough.open(), {
      side,
      concurrency: 64,
    });
    await enough.opened;
    await worker.stop();
  }
  expect([...seen, ...(await list.pop({ max: 20_000, side }))]).toEqual(numbered(20_000));
  expect(await leftovers(redis.server, name)).toEqual([]);
});

test("a value that always fails backs off and dies while the others flow", async () => {
  const { guard, list } = await openList();
  await list.push(["a", "poison", "b"]);
  const seen: string[] = [];
  const times: number[] = [];
  await list.consume(
    (value, { attempt }) => {
      seen.push(`${value}${attempt}`);
      if (value !== "poison") return;
      times.push(Date.now());
      throw new Error(`failure ${attempt}`);
    },
    { maxAttempts: 3, backoff: "60ms", pollInterval: "1h" },
  );
  await soon(() => list.depth()).toEqual(depthOf({ dead: 1 }));
  expect(seen).toEqual(["a1", "poison1", "b1", "poison2", "poison3"]);
  const [first = 0, second = 0, third = 0] = times;
  expect(second - first).toBeGreaterThanOrEqual(60);
  expect(third - second).toBeGreaterThanOrEqual(120);
  expect((await list.deadLetters.list()).letters).toMatchObject([{ value: "poison", error: "failure 3", attempts: 3 }]);
  expect(guard.warnings.map(({ code }) => code)).toEqual(Array(3).fill("HANDLER_FAILED"));

  const events = await collect(guard.audit.read({ action: "list.release" }));
  expect(events.map(({ outcome }) => outcome)).toEqual(["failed", "failed", "dead"]);
  expect(JSON.stringify(await collect(guard.audit.read()))).not.toMatch(/poison|failure/);
});

test("an error can set the wait or give up, and anything may be thrown", async () => {
  const { list } = await openList();
  const thrown = [{ deadLetter: true }, { retryAfter: "1h" }, { retryAfter: 3600 }, Object.create(null), undefined];
  await list.push(numbered(thrown.length));
  await list.consume((value) => Promise.reject(thrown[Number(value)]), { maxAttempts: 2, backoff: "0s" });
  await soon(() => list.depth()).toEqual(depthOf({ dead: 4, retrying: 1 }));
  expect((await list.deadLetters.list()).letters.map(({ attempts }) => attempts)).toEqual([1, 2, 2, 2]);
});

test("a handler that outlasts its lease keeps its value", async () => {
  const { list } = await openList();
  await list.push(["long"]);
  let runs = 0;
  const handler = () => sleep(2000, runs++);
  await list.consume(handler, { lease: "900ms", concurrency: 2, pollInterval: "20ms" });
  await soon(() => list.depth()).toEqual(depthOf());
  expect(runs).toBe(1);
});

test("at most once, a value is gone before its handler runs, and a failure is not retried", async () => {
  const { guard, list } = await openList();
  await list.push(["a"]);
  const depths: unknown[] = [];
  const handler = async () => {
    depths.push(await list.depth());
    throw new Error("no");
  };
  const worker = await list.consume(handler, { delivery: "at-most-once", backoff: "0s" });
  await soon(() => guard.warnings).toHaveLength(1);
  await worker.stop();
  expect([...depths, await list.depth()]).toEqual([depthOf(), depthOf()]);
});

test("after handOver the slot stays taken, and another process ends the lease", async () => {
  const { list, name } = await openList();
  await list.push(["a", "b"]);
  const [handed, gate] = [latch<string>(), latch()];
  const worker = await list.consume((_, { handOver }) => {
    handed.open(handOver());
    return gate.opened;
  });
  const token = await handed.opened;
  expect(await list.depth()).toEqual(depthOf({ waiting: 1, inFlight: 1 }));
  const stopped = worker.stop();
  gate.open();
  await stopped;
  expect(await list.depth()).toEqual(depthOf({ waiting: 1, inFlight: 1 }));
  await (await redis.open()).list(name).complete(token);
  expect(await list.depth()).toEqual(depthOf({ waiting: 1 }));
});

test("closing the guard lets a running handler be acknowledged", async () => {
  const { guard, list, name } = await openList();
  await list.push(["a", "b"]);
  const started = latch();
  const worker = await list.consume(() => sleep(50, started.open()));
  await started.opened;
  await guard.close();
  await worker.done;
  expect(guard.warnings).toEqual([]);
  expect(await (await redis.open()).list(name).depth()).toEqual(depthOf({ waiting: 1 }));
});

test("bad calls are refused by name", async () => {
  const { guard, list } = await openList();
  expect(() => guard.list("")).toThrow(/list's name/);
  await expect(list.consume("no" as never)).rejects.toThrow(/handler must be a function/);
  await expect(list.consume(() => {}, { concurrency: 0 })).rejects.toThrow(/concurrency/);
  await expect(list.consume(() => {}, { retries: 1 } as never)).rejects.toThrow(/no option "retries"/);
  await expect(list.complete("nonsense")).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
});

test("values that were leased ahead go back, in order, when a quick handler turns slow", async () => {
  const { list } = await openList();
  await list.push(numbered(3000));
  const gate = latch();
  const seen: string[] = [];
  await list.consume((value, { attempt }) => seen.push(attempt === 1 ? value : "again") === 2000 && gate.opened);
  await soon(() => list.depth()).toEqual(depthOf({ waiting: 1000, inFlight: 1 }));
  expect(await list.peek()).toBe("2000");
  gate.open();
  await soon(() => list.depth()).toEqual(depthOf());
  expect(seen).toEqual(numbered(3000));
});

test("a retry is not starved by a stream of quick values", async () => {
  const { list } = await openList();
  await list.push(numbered(20_000));
  const retried = latch<number>();
  let count = 0;
  await list.consume(
    (value, { attempt }) => {
      count++;
      if (attempt === 2) retried.open(count);
      else if (value === "1000") throw new Error("no");
    },
    { backoff: "0s" },
  );
  expect(await retried.opened).toBeLessThan(2000);
});

test("the first handler can already stop its consumer", async () => {
  const { guard, list } = await openList();
  await list.push(["a", "b"]);
  const consumer = await list.consume(() => void consumer.stop());
  await consumer.done;
  expect(guard.warnings).toEqual([]);
  expect(await list.pop({ max: 2 })).toEqual(["b"]);
});

test.each(["at-least-once", "at-most-once"] as const)(
  "%s, bytes that are not UTF-8 become dead letters",
  async (delivery) => {
    const { list, name } = await openList();
    const { client } = redis.server;
    const latin1 = Buffer.from("café", "latin1");
    await client.lpush(name, latin1, "by hand", latin1, "\uFFFD");
    const [taken] = await list.take();
    await list.complete(String(taken?.token));
    const seen = [taken?.value];
    const consumer = await list.consume((value) => seen.push(value), { delivery });
    await soon(() => list.depth()).toEqual(depthOf({ dead: 2 }));
    await consumer.stop();
    expect(seen).toEqual(["by hand", "\uFFFD"]);
    expect((await list.deadLetters.list()).letters[1]).toMatchObject({
      attempts: 1,
      error: expect.stringContaining("not UTF-8"),
    });
    await list.deadLetters.requeue("all");
    expect(await client.lrangeBuffer(name, 0, -1)).toEqual([latin1, latin1]);
  },
);

test("a stop that a handler races against its own work still waits for that work", async () => {
  const { guard, list } = await openList();
  const events: string[] = [];
  await list.push(["a", "b"]);
  const consumer = await list.consume(async () => {
    const shutDown = async () => {
      await consumer.stop();
      events.push("stopped");
    };
    await Promise.race([shutDown(), sleep(50)]);
    events.push(await sleep(50, "handled"));
  });
  await soon(() => events).toEqual(["handled", "stopped"]);
  expect(guard.warnings).toEqual([]);
  expect(await list.depth()).toEqual(depthOf({ waiting: 1 }));
});

test("a stop that a handler only starts, or that another consumer's handler awaits, waits for running work", async () => {
  const { guard, list, name } = await openList();
  const [other, started, events] = [guard.list(`${name}-other`), latch(), [] as string[]];
  await Promise.all([list.push(["a"]), other.push(["b"])]);
  const consumer = await list.consume(async () => {
    void consumer.stop().then(() => events.push("stopped"));
    await started.opened;
    events.push(await sleep(50, "handled"));
  });
  await other.consume(async () => {
    started.open();
    await consumer.stop();
    events.push("stopped");
  });
  await soon(() => events).toEqual(["handled", "stopped", "stopped"]);
});
