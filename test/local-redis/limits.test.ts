import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { startLocalRedis, stopLocalRedis } from "../../src/local-redis/index.js";
import { CLI, cliEnv, runCli, tempFolder } from "../support/cli.js";
import { soon } from "../support/queue.js";

const MB = 1024 * 1024;

function newHome() {
  const home = join(tempFolder(), "home");
  onTestFinished(async () => void (await stopLocalRedis(home)));
  async function open() {
    const path = (await startLocalRedis(home)).slice(1);
    const client = new Redis({ path, protocol: 2, retryStrategy: null }).on("error", () => {});
    onTestFinished(() => client.disconnect());
    return client;
  }
  const run = (...args: string[]) => runCli(["--local", ...args], { env: { ONCEGUARD_HOME: home } });
  return { home, open, run, folder: join(home, "redis") };
}

const limitOf = async (client: Redis) => Number(((await client.config("GET", "maxmemory")) as string[])[1]);

test("a new server has a limit, and one that is set lasts through a restart", async () => {
  const { home, open, run } = newHome();
  const client = await open();
  expect(await limitOf(client)).toBeGreaterThan(0);
  expect(await limitOf(client)).toBeLessThanOrEqual(1024 * MB);

  expect((await run("local-redis", "start", "--max-memory", "1mb")).status).toBe(2);
  expect((await run("local-redis", "start", "--max-memory", "40mb")).status).toBe(0);
  expect(await limitOf(client)).toBe(40 * MB);
  await stopLocalRedis(home);
  expect(await limitOf(await open())).toBe(40 * MB);
});

test("a full server says what to do, and doing it helps", async () => {
  const { open, run } = newHome();
  await (await open()).set("filler", Buffer.alloc(9 * MB));
  await run("local-redis", "start", "--max-memory", "8mb");

  const refused = await run("once", "k", "--", "echo", "ran");
  expect(refused).toMatchObject({ status: 69, stdout: "" });
  expect(refused.stderr).toContain("onceguard local-redis start --max-memory");
  expect((await run("doctor")).stdout).toContain("onceguard local-redis start --max-memory");

  await run("local-redis", "start", "--max-memory", "64mb");
  expect((await run("once", "k", "--", "echo", "ran")).stdout).toBe("ran\n");
});

test.each(["running", "stopped"])("a %s server with no limit and more data than the default goes on", async (state) => {
  const { home, folder, open } = newHome();
  const client = await open();
  await client.config("SET", "maxmemory", "0");
  rmSync(join(folder, "redis.maxmemory"));
  await client.set("history", Buffer.alloc(12 * MB));
  if (state === "stopped") await stopLocalRedis(home);

  // On a machine with 32 MB the default is 8 MB.
  const smallMachine = join(home, "small-machine.cjs");
  writeFileSync(smallMachine, `require("node:os").totalmem = () => ${32 * MB};`);
  const args = ["--require", smallMachine, CLI, "once", "k", "--local", "--", "echo", "ran"];
  expect(String(execFileSync(process.execPath, args, { env: cliEnv({ ONCEGUARD_HOME: home }) }))).toBe("ran\n");

  const again = await open();
  expect(await again.strlen("history")).toBe(12 * MB);
  expect(await limitOf(again)).toBeGreaterThan(24 * MB);
  expect(await limitOf(again)).toBeLessThan(64 * MB);
  expect(Number(readFileSync(join(folder, "redis.maxmemory"), "utf8"))).toBe(await limitOf(again));
});

test("the append-only file does not keep what was overwritten", async () => {
  const { folder, open } = newHome();
  const client = await open();
  for (let round = 0; round < 60; round++) await client.set("churn", Buffer.alloc(MB));
  const bytesOnDisk = () =>
    readdirSync(folder, { recursive: true, encoding: "utf8" })
      .filter((name) => name.endsWith(".aof"))
      .reduce((sum, name) => sum + (statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0), 0);
  await soon(bytesOnDisk).toBeLessThan(45 * MB);
});
