import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runCli, startCli, tempFolder } from "../support/cli.js";
import { useRedis } from "../support/guard.js";
import { freePort } from "../support/redis.js";
import { configFile, SOON, serve, TOKEN } from "../support/service.js";

const redis = useRedis();

test("the variables that Kubernetes sets for a Service named onceguard change nothing", async () => {
  const link = `tcp://127.0.0.1:${await freePort()}`;
  const env = {
    ONCEGUARD_REDIS_URL: redis.server.url,
    ONCEGUARD_PORT: link,
    ONCEGUARD_PORT_8479_TCP: link,
    ONCEGUARD_SERVICE_HOST: "127.0.0.2",
    ONCEGUARD_SERVICE_PORT: "1",
    ONCEGUARD_REDIS_PORT: link,
  };
  const port = await freePort();
  const { output } = startCli(["serve", "--config", configFile({ server: { port } })], { env });
  await expect.poll(() => output.stderr, SOON).toContain(`Listening on http://127.0.0.1:${port}.`);
});

test.each([
  ["ONCEGUARD_PORT: It must be a whole number", [], { ONCEGUARD_PORT: "http" }],
  ["--port: It must be at most", ["--port", "99999"], { ONCEGUARD_PORT: "0" }],
  ["ONCEGUARD_HOST: It must be a host name", [], { ONCEGUARD_HOST: "http://127.0.0.1" }],
  ["ONCEGUARD_TOKEN must have 16", [], { ONCEGUARD_TOKEN: "hunter2" }],
  ["ONCEGUARD_TOKEN holds a placeholder", [], { ONCEGUARD_TOKEN: "$(ONCEGUARD_API_TOKEN)" }],
  ["Cannot keep a token", [], { ONCEGUARD_TOKEN: "", ONCEGUARD_HOME: "package.json/home" }],
  ["namespace must be", [], { ONCEGUARD_NAMESPACE: "my shop" }],
  ["timeout must be a number with a unit", ["--timeout", "5"], {}],
  ["of ONCEGUARD_TLS_CA cannot be read", [], { ONCEGUARD_TLS_CA: "absent.pem" }],
  ["tlsCa must be the content of a PEM file", ["--tls-ca", "package.json"], {}],
])("--check and a start both say: %s", async (words, flags, variables) => {
  const env = { ONCEGUARD_REDIS_URL: redis.server.url, ONCEGUARD_TOKEN: TOKEN, ...variables };
  const [checked, started] = await Promise.all(
    [["--check"], []].map((check) => runCli(["serve", ...flags, ...check], { env })),
  );
  expect(checked).toMatchObject({ status: 2, stderr: expect.stringContaining(words) });
  expect(started).toEqual(checked);
  expect(checked.stderr).not.toContain("hunter2");
});

test("--check passes beside a running service, and makes no file", async () => {
  const { port } = new URL((await serve(await redis.open())).url);
  const home = tempFolder();
  const file = configFile({ server: { port }, sinks: { archive: { file: join(home, "new", "audit.csv") } } });
  const { status } = await runCli(["serve", "--check", "--config", file], { env: { ONCEGUARD_HOME: home } });
  expect([status, readdirSync(home)]).toEqual([0, []]);
});

test.each([
  ["ONCEGUARD_HOME", [], { ONCEGUARD_HOME: "$HOME/onceguard" }],
  ["ONCEGUARD_REDIS_URL", [], { ONCEGUARD_REDIS_URL: "redis://:$(PASSWORD)@127.0.0.1:1" }],
  ["--redis", ["--redis", "127.0.0.1:1,password=<key>,ssl=True"], {}],
  ["--redis", ["--redis", "redis://:pw@$HOST:6379"], {}],
])("any command refuses a placeholder in %s", async (source, flags, env) => {
  expect(await runCli([...flags, "status"], { env, cwd: tempFolder() })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(`${source} holds a placeholder`),
  });
});

test.each(["redis://:P@$SWORD1@127.0.0.1:6379", "127.0.0.1:6379,password=P@$SWORD1"])(
  "%s is an address",
  async (url) => {
    expect(await runCli(["serve", "--check"], { env: { ONCEGUARD_REDIS_URL: url } })).toMatchObject({ status: 0 });
  },
);

test("--check says that the private server has no program", async () => {
  const { status, stderr } = await runCli(["serve", "--check"], {
    env: { ONCEGUARD_HOME: tempFolder(), PATH: tempFolder() },
  });
  expect([status, stderr]).toEqual([69, expect.stringContaining("redis-server on PATH")]);
});

test("a key or a link may look like a placeholder, and so may a variable that a flag overrides", async () => {
  const args = [
    "--redis",
    redis.server.url,
    "--link",
    "https://ci.example/$JOB/1",
    "once",
    "$KEY",
    "--",
    "echo",
    "ran",
  ];
  expect(await runCli(args, { env: { ONCEGUARD_REDIS_URL: "$URL" } })).toMatchObject({ status: 0, stdout: "ran\n" });
});

test("a schedule's run waits for a target that is starting, and calls it once", async () => {
  const port = await freePort();
  const schedules = { yearly: { cron: "0 0 29 2 *", call: `http://127.0.0.1:${port}` } };
  const api = await serve(await redis.open(), { schedules });
  const state = () => api.call("schedule/inspect", { name: "yearly" });
  await api.call("schedule/run-now", { name: "yearly" });
  await expect.poll(state, SOON).toMatchObject({ status: "running" });

  let calls = 0;
  const target = createServer((_, response) => response.end(String(++calls))).listen(port, "127.0.0.1");
  onTestFinished(() => void target.close());
  await once(target, "listening");
  await expect.poll(state, SOON).toMatchObject({ lastRun: { outcome: "completed" } });
  expect(calls).toBe(1);
});
