import { execFile } from "node:child_process";
import { expect, test } from "vitest";
import { useRedis } from "../support/guard.js";
import { serve, TOKEN } from "../support/service.js";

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

test("the Python recipe records a result that holds a date", async () => {
  const { run } = await start();
  const dated = "import datetime; from once import *; print(once('k', datetime.date.today)['status'])";
  for (const status of ["ran", "duplicate"])
    expect(await run("python3", "-B", "-c", dated)).toEqual([0, `${status}\n`]);
});
