import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/cli.js";
import { useRedis } from "../support/guard.js";
import { SOON, serve, TOKEN } from "../support/service.js";

const redis = useRedis();

async function start() {
  const api = await serve(await redis.open());
  const env = { PATH: process.env.PATH, ONCEGUARD_URL: api.url, ONCEGUARD_TOKEN: TOKEN };
  const run = (program: string, ...args: string[]) =>
    new Promise((resolve) => {
      execFile(program, args, { env, cwd: "examples/http-api" }, (error, stdout) =>
        resolve([error?.code ?? 0, stdout]),
      );
    });
  return { api, run };
}

test("the shell recipe runs a command once, and again only after a failure", async () => {
  const { api, run } = await start();
  const key = 'a "quoted" $key';
  expect(await run("./once.sh", key, "sh", "-c", "exit 3")).toEqual([3, ""]);
  expect(await run("./once.sh", key, "echo", "sent")).toEqual([0, "sent\n"]);
  expect(await run("./once.sh", key, "echo", "sent")).toEqual([0, ""]);
  await api.call("once/claim", { key: "taken" });
  expect(await run("./once.sh", "taken", "echo", "sent")).toEqual([75, ""]);
});

test("the Python recipe replays a long id, and renews its lease", async () => {
  const { run } = await start();
  for (const status of ["ran", "duplicate"]) {
    expect(await run("python3", "once.py", "820982911946154508")).toEqual([
      0,
      `${status} {'invoiced': 820982911946154508}\n`,
    ]);
  }
  const slow =
    "import time; from once import *; print(once('k', lambda: time.sleep(2.5) or call('once/claim', key='k')['status'], lease=2))";
  expect(await run("python3", "-B", "-c", slow)).toEqual([0, "{'status': 'ran', 'value': 'running'}\n"]);
});

test.each([
  ["a date", "datetime.date(2027, 1, 31)", "2027-01-31"],
  ["NaN", "[1, float('nan')]", "[1, 'NaN']"],
  ["6 MB", "'x' * 6_000_000", "None"],
  ["tuples as names", "{(1, 2): 3}", "None"],
  ["100 levels", "json.loads('[' * 100 + ']' * 100)", "None"],
])("the Python recipe runs work once whose result has %s", async (_, result, replayed) => {
  const { run } = await start();
  const program = `import datetime; from once import *
first, second = (once('k', lambda: ${result}) for _ in range(2))
print(first['status'], second['status'], second.get('value'))`;
  expect(await run("python3", "-B", "-c", program)).toEqual([0, `ran duplicate ${replayed}\n`]);
});

const WORK = 'touch "$0/started"; until [ -e "$0/go" ]; do sleep 0.02; done; echo worked';
const IN_PYTHON = "import subprocess; from once import *; once('k', lambda: subprocess.call(sys.argv[1:]))";

test.each([
  ["shell", ["./once.sh", "k"], undefined],
  ["Python", ["python3", "-B", "-c", IN_PYTHON], 0],
])("the %s recipe records work that ends while the service is away", async (_, [program, ...args], value) => {
  const { api, run } = await start();
  const port = Number(new URL(api.url).port);
  const folder = tempFolder();
  const running = run(program, ...args, "sh", "-c", WORK, folder);
  await expect.poll(() => existsSync(join(folder, "started")), SOON).toBe(true);
  await api.stop();

  const away = createServer((socket) => socket.destroy()).listen(port, "127.0.0.1");
  await once(away, "listening");
  writeFileSync(join(folder, "go"), "");
  await once(away, "connection");
  await once(away.close(), "close");

  const restarted = await serve(await redis.open(), { server: { port } });
  expect(await running).toEqual([0, "worked\n"]);
  const claim = await restarted.call("once/claim", { key: "k" });
  expect([claim.status, claim.value]).toEqual(["duplicate", value]);
});
