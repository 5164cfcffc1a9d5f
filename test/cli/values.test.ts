import { openSync } from "node:fs";
import { Readable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readValues } from "../../src/cli/values/read.js";
import { type CliOptions, runCli, startCli } from "../support/cli.js";
import { collect, useRedis } from "../support/guard.js";
import { startProxy } from "../support/proxy.js";
import { freePort } from "../support/redis.js";

const redis = useRedis();
const PATIENTLY = { timeout: 15_000 };
const start = (args: string[], options?: CliOptions) => startCli([...args, "--redis", redis.server.url], options);
const run = (args: string[], options?: CliOptions) => start(args, options).done;
const queued = async (list: string) => (await redis.server.client.lrange(list, 0, -1)).reverse();
/** Standard output that refuses every write. */
const unwritable = (): CliOptions => ({ stdio: ["ignore", openSync(process.execPath, "r"), "pipe"] });

test("lines are the same however they were saved and wherever the chunks end", async () => {
  const lines = fc.array(fc.string({ unit: fc.constantFrom("a", " ", "\t", "é", "😀", "\0") }));
  const saved = fc.tuple(
    lines,
    fc.constantFrom("", "\uFEFF"),
    fc.constantFrom("\n", "\r\n", "\r"),
    fc.integer({ min: 1, max: 9 }),
  );
  await fc.assert(
    fc.asyncProperty(saved, async ([values, mark, ending, size]) => {
      const bytes = Buffer.from(mark + values.map((value) => value + ending).join(""));
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
        bytes.subarray(n * size, (n + 1) * size),
      );
      expect((await collect(readValues(Readable.from(chunks), false))).flat()).toEqual(values);
    }),
    { seed: 1 },
  );
});

test("push and pop carry exact lines through a queue", async () => {
  const text = ` a \n\n{"id": 820982911946154508}\n${"many\n".repeat(30_000)}last`;
  expect(await run(["push", "exact"], { input: text })).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/30,004/),
  });
  expect((await run(["pop", "exact"])).stdout).toBe(" a \n");
  expect((await run(["pop", "exact", "--all"])).stdout).toBe(`${text.slice(4)}\n`);
});

test.each(["a\rb\r\rc\r", "a\r\nb\r\rc\n"])("push reads %j as it would with LF", async (input) => {
  await run(["push", input], { input });
  expect(await queued(input)).toEqual(["a", "b", "", "c"]);
});

test("--null keeps line breaks, and --json gives a row for each value", async () => {
  const { stdout } = await run(["push", "nul", "-z", "--json", "--skip-empty"], { input: "a\r\nb\0\0c\r\0" });
  expect(JSON.parse(stdout.split("\n")[1] as string)).toMatchObject({ isSuccess: true, request: "c\r", listLength: 2 });
  expect((await run(["pop", "nul", "-z", "-n", "5"])).stdout).toBe("a\r\nb\0c\r\0");
});

test("empty input does not connect, but a malformed address is still refused", async () => {
  const closed = `redis://127.0.0.1:${await freePort()}`;
  expect(await runCli(["push", "x", "--redis", closed])).toMatchObject({ status: 0, stdout: "" });
  expect(await runCli(["publish", "x", "--redis", "redis://host:port"])).toMatchObject({ status: 2 });
  expect(await runCli(["publish", "x", "a", "--redis", closed])).toMatchObject({ status: 69 });
});

test("a line that is not UTF-8 fails alone, by its number", async () => {
  const result = await run(["push", "latin"], { input: Buffer.from("a\ncaf\xe9\nb\n", "latin1") });
  expect(result).toMatchObject({ status: 1, stderr: expect.stringMatching(/Line 2: .*not UTF-8/) });
  expect(await queued("latin")).toEqual(["a", "b"]);
});

test("push sends lines as they come, and says where a lost connection left them", async () => {
  const proxy = await startProxy(redis.server.port);
  const { child, done } = startCli(["push", "live", "--redis", proxy.url], { input: null });
  child.stdin?.write("first\n");
  await expect.poll(() => queued("live"), PATIENTLY).toEqual(["first"]);
  proxy.loseNext("reply", "second");
  child.stdin?.write("second\n");
  expect(await done).toMatchObject({ status: 69, stderr: expect.stringMatching(/Line 2: .*outcome is unknown/) });
  expect(await queued("live")).toEqual(["first", "second"]);
  await proxy.stop();
});

test("pop puts back what it could not write", async () => {
  await redis.server.client.lpush("unwritten", "a", "b", "c");
  expect(await run(["pop", "unwritten", "-n", "2"], unwritable())).toMatchObject({ status: 1 });
  expect(await queued("unwritten")).toEqual(["a", "b", "c"]);
});

test("pop and listen --list keep large values whole and in order", async () => {
  const values = Array.from({ length: 40 }, (_, n) => String(n).padEnd(200_000, "é"));
  for (const args of [
    ["pop", "large", "--all"],
    ["listen", "large", "--list", "-n", "40"],
  ]) {
    await redis.server.client.lpush("large", values);
    expect((await run(args)).stdout === `${values.join("\n")}\n`).toBe(true);
  }
});

test("listen prints a channel's messages until --max or a signal", async () => {
  const limited = start(["listen", "news.*", "--pattern", "--json", "-n", "1"]);
  const endless = start(["listen", "news.a"]);
  for (const { output } of [limited, endless]) await expect.poll(() => output.stderr, PATIENTLY).toMatch(/Listening/);
  await run(["publish", "news.a"], { input: " one\ntwo\n" });
  expect(await limited.done).toMatchObject({ status: 0, stdout: '{"channel":"news.a","message":" one"}\n' });
  await expect.poll(() => endless.output.stdout, PATIENTLY).toBe(" one\ntwo\n");
  endless.child.kill("SIGTERM");
  expect(await endless.done).toMatchObject({ status: 0 });
});

test.each([2, 700])("listen --list takes the %i that it prints and leaves the rest in order", async (max) => {
  const values = Array.from({ length: 1500 }, (_, n) => String(n));
  await redis.server.client.lpush(`work${max}`, values);
  const stdout = `${values.slice(0, max).join("\n")}\n`;
  expect(await run(["listen", `work${max}`, "--list", "-n", String(max)])).toMatchObject({ status: 0, stdout });
  expect(await queued(`work${max}`)).toEqual(values.slice(max));
});

test("listen --list does not acknowledge a value whose line was not written", async () => {
  await redis.server.client.lpush("kept", "a");
  expect(await run(["listen", "kept", "--list"], unwritable())).toMatchObject({ status: 1 });
  expect(await run(["listen", "kept", "--list", "-n", "1"])).toMatchObject({ status: 0, stdout: "a\n" });
});
