import {
  appendFileSync,
  chmodSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { startLocalRedis, stopLocalRedis } from "../../src/local-redis/index.js";
import { isRunning, runCli, startCli, tempFolder } from "../support/cli.js";
import { startRedis } from "../support/redis.js";

function newHome(name = "home") {
  const home = join(tempFolder(), name);
  onTestFinished(async () => void (await stopLocalRedis(home)));
  const run = (args, env = {}) => runCli(args, { env: { ONCEGUARD_HOME: home, ...env } });
  const file = (name) => join(home, "redis", name);
  return { home, run, file, pid: () => Number(readFileSync(file("redis.pid"), "utf8")) };
}

function clientOf(address) {
  const client = new Redis({ path: address.slice(1), protocol: 2, retryStrategy: null }).on("error", () => {});
  onTestFinished(() => client.disconnect());
  return client;
}

test("twenty commands on a cold machine share one server and run the work once", async () => {
  const { run } = newHome();
  const runs = await Promise.all(
    Array.from({ length: 20 }, () => run(["once", "k", "--wait", "25s", "--", "echo", "ran"])),
  );
  expect(runs.map(({ status }) => status)).toEqual(Array(20).fill(0));
  expect(runs.map(({ stdout }) => stdout).join("")).toBe("ran\n");
  expect(runs[0].stderr).toContain("this machine only");
});

test("it has an owner-only socket, no port, synced writes and no eviction", async () => {
  const { home, file } = newHome();
  const client = clientOf(await startLocalRedis(home));
  const setting = async (name) => (await client.config("GET", name))[1];
  expect(await Promise.all(["port", "appendonly", "appendfsync", "maxmemory-policy"].map(setting))).toEqual([
    "0",
    "yes",
    "always",
    "noeviction",
  ]);
  expect(statSync(file("redis.sock")).mode & 0o777).toBe(0o600);
  expect(statSync(file("")).mode & 0o777).toBe(0o700);
});

test("history survives a stop, and a kill that leaves the socket and pid file behind", async () => {
  const { run, pid, file } = newHome();
  const attempt = async () => (await run(["once", "k", "--", "echo", "ran"])).stdout;
  expect(await attempt()).toBe("ran\n");
  const first = pid();
  expect(JSON.parse((await run(["local-redis", "stop", "--json"])).stdout)).toEqual({ stopped: true });
  await expect.poll(() => isRunning(first)).toBe(false);
  expect(await attempt()).toBe("");

  process.kill(pid(), "SIGKILL");
  expect(existsSync(file("redis.sock"))).toBe(true);
  expect(await attempt()).toBe("");
});

test("the log of a server that died outlives its restart, and is set aside once it is large", async () => {
  const { run, pid, file } = newHome();
  const restartAfter = async (lastWords: string) => {
    appendFileSync(file("redis.log"), lastWords);
    process.kill(pid(), "SIGKILL");
    await run(["status"]);
  };
  await run(["status"]);
  await restartAfter("BUG REPORT\n");
  expect(readFileSync(file("redis.log"), "utf8")).toContain("BUG REPORT");
  await restartAfter("\n".repeat(2 ** 20));
  expect(readFileSync(file("redis.log.old"), "utf8")).toContain("BUG REPORT");
  expect(statSync(file("redis.log")).size).toBeLessThan(2 ** 20);
});

test("a running command starts a server again that died, but not one that was stopped", async () => {
  const { home, pid } = newHome();
  const schedule = ["schedule", "job", "--every", "100ms", "--lease", "2s", "--timeout", "200ms", "--", "echo", "ran"];
  const { output } = startCli(schedule, { env: { ONCEGUARD_HOME: home } });
  const soon = (read) => expect.poll(read, { timeout: 20_000 });
  await soon(() => output.stdout).toContain("ran");
  const first = pid();
  process.kill(first, "SIGKILL");
  await soon(pid).not.toBe(first);
  output.stdout = "";
  await soon(() => output.stdout).toContain("ran\nran\n");

  await stopLocalRedis(home);
  // Long enough for two looks at the server.
  await sleep(1200);
  expect(await stopLocalRedis(home)).toBe(false);
});

test.runIf(process.platform === "linux")("a stop wins over a restart that was already on its way", async () => {
  const { home, pid } = newHome();
  await startLocalRedis(home);
  const tools = tempFolder();
  const [asked, allowed] = [join(tools, "asked"), join(tools, "allowed")];
  // Holds the command between its look at the dead server and its taking of the lock.
  const flock = `touch ${asked}; until [ -e ${allowed} ]; do sleep 0.02; done; PATH=/usr/bin:/bin exec flock "$@"`;
  writeFileSync(join(tools, "flock"), `#!/bin/sh\n${flock}\n`, { mode: 0o755 });
  const env = { ONCEGUARD_HOME: home, PATH: `${tools}:${process.env.PATH}` };
  const { child, output, done } = startCli(["listen", "news"], { env });
  await expect.poll(() => output.stderr, { timeout: 20_000 }).toContain("Listening");

  process.kill(pid(), "SIGKILL");
  await expect.poll(() => existsSync(asked), { timeout: 20_000 }).toBe(true);
  await stopLocalRedis(home);
  writeFileSync(allowed, "");
  child.kill("SIGTERM");
  await done;
  expect(await stopLocalRedis(home)).toBe(false);
});

test("a stale pid file that names a living process neither blocks a start nor gets that process ended", async () => {
  const { home, file, pid } = newHome();
  mkdirSync(file(""), { recursive: true });
  writeFileSync(file("redis.pid"), String(process.pid));
  expect(await stopLocalRedis(home)).toBe(false);
  await startLocalRedis(home);
  await expect.poll(pid).not.toBe(process.pid);
});

test("no second server starts on the files of one that lost its socket", async () => {
  const { home, file, pid } = newHome();
  const first = clientOf(await startLocalRedis(home));
  await first.ping();
  rmSync(file("redis.sock"));
  const second = startLocalRedis(home);
  // A second server would have loaded the file before these writes, and so would miss them.
  for (let count = 0; count < 100; count++) await first.incr("writes");
  expect(existsSync(file("redis.sock"))).toBe(false);
  process.kill(pid(), "SIGTERM");
  expect(await clientOf(await second).get("writes")).toBe("100");
});

test.each(["with spaces and 'quotes' é", "a,b=c", "long".repeat(50)])("works in the home %s", async (name) => {
  const { home, run } = newHome(name);
  expect((await run(["once", "k", "--", "echo", "ran"])).stdout).toBe("ran\n");
  const socketFolder = dirname((await startLocalRedis(home)).slice(1));
  await stopLocalRedis(home);
  if (!socketFolder.startsWith(home)) rmSync(socketFolder);
});

test("with no server installed, the message gives the install command", async () => {
  const { status, stderr } = await newHome().run(["once", "k", "--", "/bin/echo"], { PATH: tempFolder() });
  expect(status).toBe(69);
  expect(stderr).toMatch(/apt-get install redis-server|brew install valkey/);
});

test("a server that cannot start is reported in its own words", async () => {
  const PATH = tempFolder();
  writeFileSync(join(PATH, "redis-server"), "#!/bin/sh\necho Bad file format\nexit 1\n");
  chmodSync(join(PATH, "redis-server"), 0o755);
  expect(await newHome().run(["status"], { PATH })).toMatchObject({
    status: 69,
    stderr: expect.stringContaining("Bad file format"),
  });
});

test("a home that has used a shared address falls back only with --local", async () => {
  const shared = await startRedis();
  onTestFinished(shared.stop);
  const { run, file } = newHome();
  const work = ["once", "k", "--", "echo", "ran"];
  expect((await run(work, { ONCEGUARD_REDIS_URL: shared.url })).stdout).toBe("ran\n");
  expect(await run(work)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining("--local") });
  expect(existsSync(file(""))).toBe(false);
  expect((await run(["--local", ...work], { ONCEGUARD_REDIS_URL: shared.url })).stdout).toBe("ran\n");
});
