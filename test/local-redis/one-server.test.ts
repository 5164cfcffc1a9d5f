// A user has one private server, whichever variables the shell, cron or systemd give a command.
import { chownSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/index.js";
import { startLocalRedis, stopLocalRedis } from "../../src/local-redis/index.js";
import { ask, socketPath } from "../../src/local-redis/socket.js";
import { runCli, startCli, tempFolder } from "../support/cli.js";

const patiently = { timeout: 20_000, interval: 20 };

/** A user whose account names a temporary folder, and that user's environments. */
function newUser() {
  const root = tempFolder();
  const [account, xdg, otherHome] = ["account", "xdg", "other"].map((name) => join(root, name));
  const preload = join(root, "account.cjs");
  writeFileSync(preload, `require("os").userInfo = () => ({ homedir: ${JSON.stringify(account)} });`);
  const cron = { ONCEGUARD_HOME: "", XDG_DATA_HOME: "", HOME: account, NODE_OPTIONS: `-r ${preload}` };
  const homes = {
    cron: join(account, ".local/share/onceguard"),
    shell: join(xdg, "onceguard"),
    moved: join(otherHome, ".local/share/onceguard"),
  };
  onTestFinished(async () => {
    for (const home of Object.values(homes)) await stopLocalRedis(home);
  });
  return { homes, cron, shell: { ...cron, XDG_DATA_HOME: xdg }, moved: { ...cron, HOME: otherHome } };
}

const run = (env, ...args) => runCli(["--local", ...args], { env });
const attempt = async (env, key) => (await run(env, "once", key, "--", "echo", "ran")).stdout;

/** Uses a folder's own server, as release 0.1.0 did wherever the environment pointed. */
async function guardOn(home, options = {}) {
  const guard = await connect(await startLocalRedis(home), { onWarning() {}, ...options });
  onTestFinished(() => guard.close());
  return guard;
}
const fail = () => Promise.reject(new Error("failed"));

describe.runIf(process.platform === "linux")("one server", () => {
  test.each([
    ["shell", "cron"],
    ["cron", "shell"],
    ["moved", "cron"],
    ["cron", "moved"],
  ])("a lock taken from %s is taken for %s", async (first, second) => {
    const user = newUser();
    const args = ["--local", "lock", "job", "--", "sh", "-c", "echo held; read line"];
    const holder = startCli(args, { env: user[first], input: null });
    await expect.poll(() => holder.output.stdout, patiently).toBe("held\n");
    expect((await run(user[second], "lock", "job", "--", "true")).status).toBe(75);
    holder.child.stdin.end("\n");
    expect((await holder.done).status).toBe(0);
  });

  test("an earlier server under XDG_DATA_HOME goes on running, and cron finds it", async () => {
    const { homes, shell, cron } = newUser();
    const earlier = await guardOn(homes.shell);
    await earlier.once("old", () => {});
    expect(await attempt(shell, "old")).toBe("");
    expect(await attempt(cron, "old")).toBe("");
    expect(await attempt(cron, "new")).toBe("ran\n");
    expect((await earlier.once("new", () => {})).status).toBe("duplicate");
  });

  test("two earlier servers become one that knows what either did", async () => {
    const { homes, shell, cron } = newUser();
    const [ours, theirs] = [await guardOn(homes.cron), await guardOn(homes.shell, { partitions: 4 })];
    const large = "x".repeat(10_000);
    await ours.once("cron's", () => 1);
    await ours.once("failed there", () => 2);
    await ours.once("failed here", fail).catch(() => {});
    await ours.list("jobs").push(["a"]);
    await theirs.once("shell's", () => large);
    await theirs.once("failed here", () => 3);
    await theirs.once("failed there", fail).catch(() => {});
    await Promise.all(Array.from({ length: 1200 }, (_, n) => theirs.once(`many ${n}`, () => n)));
    await theirs.list("jobs").push(["b", "c"]);
    await theirs.gather("chat").add("ann", "hello");
    await run({ ONCEGUARD_HOME: homes.shell }, "--namespace", "own", "once", "k", "--", "true");

    const runs = await Promise.all([run(shell, "status"), run(shell, "status")]);
    expect(runs.map(({ status }) => status)).toEqual([0, 0]);
    const values = { "cron's": 1, "failed there": 2, "failed here": 3, "shell's": large, "many 1199": 1199 };
    for (const [key, value] of Object.entries(values)) {
      expect(await ours.once(key, fail)).toMatchObject({ status: "duplicate", value });
    }
    expect((await run(cron, "pop", "jobs", "--all")).stdout).toBe("b\nc\na\n");
    expect((await run(cron, "--namespace", "own", "audit")).stdout).toContain("completed");
    const gathered = await new Promise((resolve) => ours.gather("chat").consume(resolve, { quiet: "100ms" }));
    expect(JSON.stringify(gathered)).toContain("hello");

    const [, kept] = /ONCEGUARD_HOME=(\S+)\. .*audit log/.exec(runs.map(({ stderr }) => stderr).join(""));
    onTestFinished(async () => void (await stopLocalRedis(kept)));
    expect((await run({ ONCEGUARD_HOME: kept }, "audit", "--key", "shell's")).stdout).toContain("completed");

    // As if the merge had been cut off just before its last step.
    renameSync(kept, kept.replace("merged-", "merging-"));
    expect(await run(shell, "pop", "jobs", "--all")).toMatchObject({ stdout: "" });
    expect(existsSync(kept)).toBe(true);
  });

  test("a run on the second server keeps its lock through the merge", async () => {
    const { homes, shell, cron } = newUser();
    await attempt(cron, "first");
    const args = ["--local", "once", "job", "--", "sh", "-c", "echo held; read line"];
    const holder = startCli(args, { env: { ONCEGUARD_HOME: homes.shell }, input: null });
    await expect.poll(() => holder.output.stdout, patiently).toBe("held\n");
    await run(shell, "status");
    expect((await run(cron, "once", "job", "--", "true")).status).toBe(75);
    holder.child.stdin.end("\n");
    expect((await holder.done).status).toBe(0);
    expect(await attempt(cron, "job")).toBe("");
  });

  test("servers that cannot be merged are refused, with nothing lost", async () => {
    const { homes, shell } = newUser();
    await (await guardOn(homes.cron)).once("a", () => {});
    await (await guardOn(homes.shell)).once("b", () => {});
    await ask(socketPath(join(homes.shell, "redis")), `SET onceguard:{newer}:layout '{"format":99,"partitions":[]}'`);
    const { status, stderr } = await run(shell, "once", "b", "--", "true");
    expect([status, stderr]).toEqual([69, expect.stringContaining("Upgrade Onceguard")]);
    expect(stderr).toContain(`server of ${homes.shell} into`);
    const again = await run({ ONCEGUARD_HOME: homes.shell }, "once", "b", "--", "echo");
    expect(again).toMatchObject({ status: 0, stdout: "" });
  });

  test("with the linked folder gone, nothing runs until the link is deleted too", async () => {
    const { homes, shell, cron } = newUser();
    await attempt(shell, "k");
    await run(cron, "local-redis", "stop");
    rmSync(homes.shell, { recursive: true });
    const refused = await run(cron, "once", "k", "--", "echo", "ran");
    expect(refused).toMatchObject({ status: 69, stdout: "", stderr: expect.stringContaining("which is gone") });
    rmSync(join(homes.cron, "redis"));
    expect(await attempt(cron, "k")).toBe("ran\n");
  });

  test("cron starts it with a PATH that lacks the server's program", async () => {
    const { shell, cron } = newUser();
    await attempt(shell, "k");
    await run(shell, "local-redis", "stop");
    const short = { ...cron, PATH: tempFolder() };
    expect(await run(short, "once", "k", "--", "/bin/echo")).toMatchObject({ status: 0, stdout: "" });
  });

  test.runIf(process.getuid() === 0)("under sudo, root keeps out of the HOME that it was left", async () => {
    const { moved } = newUser();
    mkdirSync(moved.HOME);
    chownSync(moved.HOME, 1000, 1000);
    expect(await attempt(moved, "k")).toBe("ran\n");
    expect(readdirSync(moved.HOME)).toEqual([]);
  });

  test.runIf(process.getuid() === 0)("root does not pass over a server that is another user's", async () => {
    const { homes, moved } = newUser();
    await (await guardOn(homes.moved)).once("k", () => {});
    chownSync(join(homes.moved, "redis"), 1000, 1000);
    const refused = await run(moved, "once", "k", "--", "echo", "ran");
    expect(refused).toMatchObject({ status: 69, stdout: "", stderr: expect.stringContaining("ONCEGUARD_HOME") });
  });
});
