// A backup reads a namespace while its keys and jobs move.
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { backup } from "../../src/core/index.js";
import { tempFolder } from "../support/cli.js";
import { latch } from "../support/guard.js";
import { numbered, soon } from "../support/queue.js";
import { QUEUES } from "../upgrade/contents.js";
import { finishMany, guardOn, newServer, restoreTo, save } from "./support.js";

/** Repeats `act` for as long as `during` takes. */
async function whileDoing<T>(act: () => Promise<unknown>, during: () => Promise<T>) {
  let isOver = false;
  const acting = (async () => {
    while (!isOver) await act().then(() => nextTurn());
  })();
  return during().finally(() => {
    isOver = true;
    return acting;
  });
}

test("no key that was running or done can run again, though runs end and the hash grows meanwhile", async () => {
  const source = await guardOn((await newServer()).url, { partitions: 2 });
  await finishMany(source, 30_000);
  const keys = numbered(5000).map((number) => `running-${number}`);
  const claims = (await Promise.all(keys.map((key) => source.once.claim(key)))) as { token: string }[];
  let next = 0;
  const endSome = () =>
    Promise.all(
      Array.from({ length: 60 }, () => {
        const index = next++;
        return index < keys.length
          ? source.once.complete(keys[index], claims[index].token)
          : source.once(index, () => {});
      }),
    );
  const file = await whileDoing(endSome, () => save(source));

  const guard = await restoreTo((await newServer()).url, file, { partitions: 3 });
  const all = [...keys, ...numbered(30_000).map((number) => `key-${number}`)];
  const outcomes = await Promise.all(all.map((key) => guard.once.claim(key)));
  expect(outcomes.filter(({ status }) => status === "claimed")).toEqual([]);
});

test.each(["left", "right"] as const)("a long list that is pushed to and consumed from the %s", async (side) => {
  const { url, client } = await newServer();
  const source = await guardOn(url);
  const push = (values: string[]) => client[side === "right" ? "lpush" : "rpush"]("jobs", ...values);
  const accepted = numbered(30_000);
  await push(accepted);
  const finished = new Set<string>();
  const consumer = await source.list("jobs").consume(
    async (value) => {
      // However slow the backup is, some of the list has to be left for it.
      await (finished.size < 20_000 ? nextTurn() : sleep(50));
      finished.add(value as string);
    },
    { side, concurrency: 8 },
  );
  let pushed = 0;
  const file = await whileDoing(
    () => push(numbered(20).map(() => `later-${pushed++}`)),
    () => save(source),
  );
  await consumer.stop();

  const target = await newServer();
  const guard = await restoreTo(target.url, file);
  const waiting = await target.client.lrange("jobs", 0, -1);
  const dead = (await guard.list("jobs").deadLetters.list()).letters.map(({ value }) => value);
  const kept = new Set([...waiting, ...dead]);
  expect(accepted.filter((value) => !kept.has(value) && !finished.has(value))).toEqual([]);
  const old = (side === "right" ? waiting.toReversed() : waiting).filter((value) => !value.startsWith("later"));
  expect(old.length).toBeGreaterThan(1000);
  expect(old).toEqual([...new Set(old)].sort((a, b) => Number(a) - Number(b)));
  // From the left, a consumer takes values that have been read already.
  if (side === "right") expect(kept.size).toBe(waiting.length + dead.length);
});

test("a leased value that goes back to the part of its list that has been read is not missed", async () => {
  const { url, client } = await newServer();
  const source = await guardOn(url);
  await client.rpush("jobs", ...numbered(100_000));
  const { open: start, opened: started } = latch();
  const { open: finish, opened: finished } = latch();
  const list = source.list("jobs");
  // Quick handlers make the consumer take values ahead, which it gives back when it stops.
  const consumer = await list.consume((value) => (value === "3000" ? Promise.all([start(), finished]) : undefined), {
    side: "left",
  });
  await started;
  expect((await list.depth()).inFlight).toBeGreaterThan(1);
  let stopped: Promise<void> | undefined;
  const onProgress = ({ values }) => {
    if (values > 0) stopped ??= Promise.all([consumer.stop(), finish()]).then(() => {});
  };
  const file = join(tempFolder(), "saved.gz");
  await backup(source, file, { onProgress });
  await stopped;

  const target = await newServer();
  const { letters } = await (await restoreTo(target.url, file)).list("jobs").deadLetters.list({ limit: 1000 });
  const kept = new Set([...(await target.client.lrange("jobs", 0, -1)), ...letters.map(({ value }) => value)]);
  expect((await client.lrange("jobs", 0, -1)).filter((value) => !kept.has(value))).toEqual([]);
});

test.each(["gather", "route"])("the jobs of a %s that fail, die and are replayed are all there, once", async (kind) => {
  const { open, add, options, textsOf } = QUEUES[kind];
  const source = await guardOn((await newServer()).url);
  const queue = open(source);
  const names = numbered(4000).map((number) => `key${Number(number) % 40}-${number}`);
  await Promise.all(names.map((name) => add(queue, name)));
  const policy = {
    ...options,
    ...(kind === "gather" && { maxItems: 3 }),
    maxAttempts: 2,
    backoff: "1ms",
    concurrency: 20,
  };
  const consumer = await queue.consume(() => Promise.reject(new Error("no")), policy);
  const replay = async () => {
    const { letters } = await queue.deadLetters.list({ limit: 20 });
    await queue.deadLetters.requeue(letters.map(({ id }) => id));
  };
  const file = await whileDoing(replay, () => save(source));
  await consumer.stop();

  const restored = open(await restoreTo((await newServer()).url, file));
  const got: string[] = (await restored.deadLetters.list({ limit: 1000 })).letters.flatMap(textsOf);
  await restored.consume((content) => void got.push(...textsOf(content)), { ...options, concurrency: 40 });
  await soon(async () => Object.values({ ...(await restored.depth()), dead: 0 })).toEqual([0, 0, 0, 0]);
  expect(got.sort()).toEqual(names.sort());
});

test("a backup across a restart of Redis fails, since its scan may have skipped keys", async () => {
  const server = await newServer();
  const source = await guardOn(server.url);
  await finishMany(source, 20_000);
  await server.client.save();
  let restarted: Promise<void> | undefined;
  const onProgress = ({ records }) => {
    if (records > 0) restarted ??= server.kill().then(server.start);
  };
  const output = createWriteStream(join(tempFolder(), "saved.gz"));
  await expect(backup(source, output, { onProgress })).rejects.toThrow(/restarted|Redis/);
  await restarted;
});
