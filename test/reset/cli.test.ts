import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { keyText } from "../../src/core/index.js";
import { CLI, cliEnv, runCli } from "../support/cli.js";
import { useRedis } from "../support/guard.js";

const redis = useRedis();

const run = (...args: string[]) => runCli(["--redis", redis.server.url, "--namespace", redis.namespace(), ...args]);
const commandsIn = (output: string) => output.match(/(?<=^ +)onceguard reset .*/gm) ?? [];

/** Runs a printed command in a shell that knows nothing of the server. */
function paste(line: string) {
  const script = `onceguard() { "$NODE" "$CLI" "$@"; }; ${line}`;
  const env = cliEnv({ NODE: process.execPath, CLI });
  return promisify(execFile)("bash", ["-c", script], { env }).catch((failure) => failure);
}

test("work that finished after a person saw it held is forgotten only when they say that it is done", async () => {
  const guard = await redis.open();
  const { token, fence } = await guard.once.claim("payout", { lease: "100ms", onCrash: "hold" });
  await expect.poll(() => guard.once.inspect("payout")).toMatchObject({ status: "held" });
  const [retry, markDone] = commandsIn((await run("status", "payout")).stdout);
  expect(markDone).toContain(`onceguard reset payout --fence ${fence} --status held --done`);
  await guard.once.complete("payout", token, "paid");

  expect(await paste(retry)).toMatchObject({ code: 75, stdout: expect.stringContaining("its status is done") });
  const attempts = [[], ["--force"], ["--fence", String(fence)], ["--status", "held", "--force"], ["--done"]];
  const refusals = await Promise.all(attempts.map((flags) => run("reset", "payout", ...flags)));
  expect(refusals.map(({ status }) => status)).toEqual(attempts.map(() => 75));
  expect(JSON.parse((await run("reset", "payout", "--json")).stdout)).toEqual({ key: "payout", status: "changed" });
  expect(await guard.once.inspect("payout")).toMatchObject({ status: "done", value: "paid" });

  const [forget] = commandsIn(refusals[0].stdout);
  expect(forget).toContain(`onceguard reset payout --fence ${fence} --status done`);
  expect((await paste(forget)).stdout).toBe("payout was reset.\n");
  expect(await guard.once.inspect("payout")).toEqual({ status: "free" });
});

test.each([[["order", "it's $HOME"]], ["-rf *"], ["a\nb\x1b[2J\u202e1é'"], ['"quoted'], ["=ls ~"]])(
  "the printed command resets the key %j",
  async (key) => {
    const guard = await redis.open();
    await guard.once(key, () => {});
    const [command] = commandsIn((await run("reset", "--", keyText(key))).stdout);
    expect((await paste(command)).stdout).toContain("was reset");
    expect(await guard.once.inspect(key)).toEqual({ status: "free" });
  },
);

test("a printed command leaves out an address that has a password", async () => {
  const guard = await redis.open();
  await guard.lock.claim("job");
  await redis.server.client.acl("SETUSER", "ann", "on", ">hunter2", "~*", "&*", "+@all");
  const address = redis.server.url.replace("//", "//ann:hunter2@");
  const { stdout } = await runCli(["reset", "job", "--redis", address, "--namespace", redis.namespace()]);
  expect(commandsIn(stdout)).toEqual([expect.stringContaining("--status running --redis ADDRESS --namespace")]);
  expect(stdout).not.toContain("hunter2");
});

test("a crashed holder of a lock is removed by its status, and a living one stays", async () => {
  const guard = await redis.open();
  const living = await guard.lock.claim("job", { limit: 2 });
  await guard.lock.claim("job", { limit: 2, lease: "100ms" });
  await expect.poll(async () => (await guard.lock.inspect("job")).holders[1].status).toBe("crashed");
  expect((await run("reset", "job", "--status", "crashed")).status).toBe(0);
  expect((await run("reset", "job", "--status", "crashed", "--force")).status).toBe(75);
  expect((await guard.lock.inspect("job")).holders).toMatchObject([{ fence: living.fence }]);
});
