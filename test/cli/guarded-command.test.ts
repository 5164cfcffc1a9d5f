// What passes through to a guarded command, and that it never outlives its lease.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/index.js";
import { CLI, cliEnv, isRunning, startCli, tempFolder } from "../support/cli.js";
import { startProxy } from "../support/proxy.js";
import { startRedis } from "../support/redis.js";

const redis = await startRedis();
afterAll(redis.stop);
const onLinux = process.platform === "linux";
const patiently = { timeout: 20_000, interval: 20 };
const start = (args, options = {}) => startCli(args, { env: { ONCEGUARD_REDIS_URL: redis.url }, ...options });
const guarded = (script, flags = [], options = {}) =>
  start(["once", randomUUID(), ...flags, "--", "sh", "-c", script], options);

/** Ignores SIGTERM, and starts a child, an orphan with no environment, and an orphan in a session of its own. */
const STUBBORN = `trap "" TERM
  sleep 60 & echo $!
  (env -i /bin/sleep 60 & echo $!)
  "${process.execPath}" -e 'const c = child_process.spawn("sleep", ["60"], { detached: true, stdio: "ignore" }); c.unref(); console.log(String(c.pid))'
  echo $$; wait`;

async function pidsOf({ output }, count = 4) {
  await expect.poll(() => output.stdout.match(/\d+/g)?.length, patiently).toBe(count);
  const pids = output.stdout.match(/\d+/g).map(Number);
  onTestFinished(() => {
    for (const pid of pids.filter(isRunning)) process.kill(pid, "SIGKILL");
  });
  return pids;
}

/** Asks for the key as soon as it is free, and reports which of the processes were alive at that moment. */
async function aliveWhenTakenOver(key, pids) {
  const guard = await connect(redis.url);
  onTestFinished(() => guard.close());
  return (await guard.lock(key, async () => pids.filter(isRunning), { wait: "20s" })).value;
}

describe("passing through", () => {
  test("streams, exit status and arguments", async () => {
    const args = ["sh", "-c", 'cat; echo "$@" >&2; exit 7', "sh", "--json", "--", "a  b"];
    expect(await start(["once", randomUUID(), "--", ...args], { input: "in\0put" }).done).toMatchObject({
      status: 7,
      stdout: "in\0put",
      stderr: "--json -- a  b\n",
    });
  });

  test.each(["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1"])(
    "%s, and the status the command answers it with",
    async (signal) => {
      const run = guarded(`sleep 60 & trap "kill $!; exit 9" ${signal.slice(3)}; echo $$; wait`);
      await pidsOf(run, 1);
      run.child.kill(signal);
      expect((await run.done).status).toBe(9);
    },
  );

  test("death by a signal", async () => {
    expect((await guarded("kill -KILL $$").done).status).toBe(137);
    expect((await guarded("kill -INT $$").done).signal).toBe("SIGINT");
  });

  test("a program that is missing or not executable", async () => {
    const missing = await start(["once", randomUUID(), "--", "./no-such-program"]).done;
    expect(missing).toMatchObject({ status: 127, stderr: expect.stringContaining("not found") });
    expect((await start(["once", randomUUID(), "--", "/dev/null"]).done).status).toBe(126);
  });

  test.runIf(onLinux)("the terminal: /dev/tty can be read, and no signal is doubled", async () => {
    const program = `
      let interrupts = 0;
      process.on("SIGINT", () => console.log("interrupt", String(++interrupts)));
      process.on("SIGUSR2", () => { console.log("total", String(interrupts)); process.exit(5); });
      setTimeout(() => {}, 30000);
      console.log("parent", String(process.ppid));
      fs.createReadStream("/dev/tty", { end: 6 }).on("data", (line) => console.log("read", String(line)));`;
    const line = `exec "${process.execPath}" "${CLI}" lock tty -- "${process.execPath}" -e "$PROGRAM"`;
    const terminal = spawn("script", ["-qec", line, "/dev/null"], {
      env: cliEnv({ ONCEGUARD_REDIS_URL: redis.url, PROGRAM: program, SHELL: "/bin/sh" }),
    });
    onTestFinished(() => void terminal.kill("SIGKILL"));
    let screen = "";
    terminal.stdout.on("data", (chunk) => {
      screen += chunk;
    });
    const shows = (text) => expect.poll(() => screen, patiently).toMatch(text);

    await shows(/parent \d+\s/);
    const onceguard = Number(/parent (\d+)/.exec(screen)[1]);
    terminal.stdin.write("secret\n");
    await shows("read secret");
    process.kill(onceguard, "SIGINT");
    await shows("interrupt 1");
    terminal.stdin.write("\x03");
    await shows("interrupt 2");
    const closed = once(terminal, "close");
    // The command ends on this signal, which would queue behind a doubled Ctrl-C.
    const asking = setInterval(() => screen.includes("total") || process.kill(onceguard, "SIGUSR2"), 200);
    await shows("total").finally(() => clearInterval(asking));
    expect((await closed)[0]).toBe(5);
    expect(screen).toContain("total 2");
  });
});

describe("the lease", () => {
  test("is renewed for a command that outlasts it", async () => {
    expect(await guarded("sleep 3; echo done", ["--lease", "2s"]).done).toMatchObject({ status: 0, stdout: "done\n" });
  });

  test.each(["SIGKILL", "SIGSTOP"])("outlives the command's whole family when onceguard gets %s", async (signal) => {
    const run = start(["lock", signal, "--lease", "2s", "--", "sh", "-c", STUBBORN]);
    const pids = await pidsOf(run);
    process.kill(-run.child.pid, signal);
    expect(await aliveWhenTakenOver(signal, pids)).toEqual([]);
    if (signal === "SIGKILL") return;
    run.child.kill("SIGCONT");
    expect(await run.done).toMatchObject({ status: 75, stderr: expect.stringContaining("lease") });
  });

  test("ends the command when Redis goes silent, and its exit status 0 does not count as done", async () => {
    const proxy = await startProxy(redis.port);
    onTestFinished(proxy.stop);
    const script = 'trap "exit 0" TERM; echo $$; sleep 60 & wait';
    const run = start(["once", "silent", "--redis", proxy.url, "--lease", "2s", "--", "sh", "-c", script]);
    const [pid] = await pidsOf(run, 1);
    proxy.silence();
    await expect.poll(() => isRunning(pid), patiently).toBe(false);
    proxy.silence(false);
    expect((await run.done).status).toBe(75);
    expect((await start(["once", "silent", "--wait", "20s", "--", "echo", "again"]).done).stdout).toBe("again\n");
  });

  test("ends the command when an operator resets it", async () => {
    const run = start(["lock", "taken-away", "--lease", "2s", "--", "sh", "-c", STUBBORN]);
    const pids = await pidsOf(run);
    expect((await start(["reset", "taken-away", "--force"]).done).status).toBe(0);
    expect((await run.done).status).toBe(75);
    await expect.poll(() => pids.filter(isRunning)).toEqual([]);
  });

  test("gives the command SIGTERM, and time to clean up, when an operator resets it", async () => {
    const script = 'trap "sleep 0.1; echo cleaned up; exit 0" TERM; echo $$; sleep 60 & wait';
    const run = start(["lock", "cleaning", "--lease", "5s", "--", "sh", "-c", script]);
    await pidsOf(run, 1);
    await start(["reset", "cleaning", "--force"]).done;
    expect(await run.done).toMatchObject({ status: 75, stdout: expect.stringContaining("cleaned up") });
  });
});

describe("what the command leaves running", () => {
  const statusOf = async (key) => (await start(["once", key, "--", "true"]).done).status;
  const hasExited = (pid) => expect.poll(() => isRunning(pid), patiently).toBe(false);
  /** Starts `sleep` without our descriptors, as Node and Python start every child. */
  const spawning = (options) =>
    `"${process.execPath}" -e 'const stdio = Array(30).fill(fs.openSync("/dev/null"));
      const c = child_process.spawn("sleep", ["60"], { stdio, ${options} }); c.unref(); console.log(String(c.pid))'`;

  test("a log writer finishes before the run is recorded", async () => {
    const log = join(tempFolder(), "log.gz");
    const script = `exec > >(sort -n | gzip > ${log}); seq 200000 -1 1`;
    const run = start(["once", randomUUID(), "--", "bash", "-c", script], { stdio: "ignore" });
    expect((await run.done).status).toBe(0);
    expect(String(gunzipSync(readFileSync(log))).split("\n")).toHaveLength(200_001);
  });

  test.each([
    ["a job of the shell", "sleep 60 & echo $!"],
    ["a child without our descriptors", spawning("")],
    ...(onLinux ? [["one in a session of its own", "setsid sleep 60 & echo $!"]] : []),
  ])("%s holds the key until it ends", async (key, script) => {
    const run = start(["once", key, "--", "sh", "-c", `${script}; echo $$`]);
    const [left, command] = await pidsOf(run, 2);
    await hasExited(command);
    expect(await statusOf(key)).toBe(75);
    process.kill(left);
    expect(await run.done).toMatchObject({ status: 0, stderr: "" });
    expect(await statusOf(key)).toBe(0);
  });

  test("a daemon is left alone, and with --leave-background everything is", async () => {
    const runs = [
      guarded(spawning("detached: true")),
      guarded("sleep 60 >/dev/null 2>&1 & echo $!", ["--leave-background"]),
    ];
    for (const run of runs) {
      expect((await run.done).status).toBe(0);
      expect((await pidsOf(run, 1)).map(isRunning)).toEqual([true]);
    }
  });

  test("after a failure it is ended, by name", async () => {
    const run = guarded("sleep 60 & echo $!; exit 3", ["--lease", "2s"]);
    const [left] = await pidsOf(run, 1);
    expect(await run.done).toMatchObject({ status: 3, stderr: expect.stringContaining(`Ending sleep (${left})`) });
    expect(isRunning(left)).toBe(false);
  });

  test("a long wait names it, and a signal that cuts it short leaves the run not done", async () => {
    const run = start(["once", "cut", "--quiet", "--", "sh", "-c", "sleep 60 & echo $!"]);
    const [left] = await pidsOf(run, 1);
    await expect.poll(() => run.output.stderr, patiently).toContain(`Waiting for sleep (${left})`);
    run.child.kill("SIGTERM");
    expect((await run.done).status).toBe(143);
    expect((await start(["once", "cut", "--", "echo", "again"]).done).stdout).toBe("again\n");
  });

  test.runIf(onLinux)("with no parent, group or environment of ours, it still ends with the lease", async () => {
    const run = start([
      "lock",
      "hidden",
      "--lease",
      "2s",
      "--",
      "sh",
      "-c",
      "env -i setsid -f sh -c 'echo $$; exec sleep 60'",
    ]);
    const pids = await pidsOf(run, 1);
    expect((await start(["lock", "hidden", "--", "true"]).done).status).toBe(75);
    expect(pids.map(isRunning)).toEqual([true]);
    run.child.kill("SIGKILL");
    expect(await aliveWhenTakenOver("hidden", pids)).toEqual([]);
  });
});
