import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/index.js";
import { makeCertificate } from "../support/certificates.js";
import { CLI, cliEnv, runCli, startCli, tempFolder } from "../support/cli.js";
import { freePort, startRedis } from "../support/redis.js";

const redis = await startRedis();
const guard = await connect(redis.url);
afterAll(async () => {
  await guard.close();
  await redis.stop();
});
const env = { ONCEGUARD_REDIS_URL: redis.url };
const run = (...args) => runCli(args, { env });
const json = async (...args) => JSON.parse((await run("--json", ...args)).stdout);
const ECHO = ["--", "echo", "ran"];

describe("once and lock", () => {
  test("a failure can be retried, a success is not repeated, and the command knows its run", async () => {
    const script = 'echo "$ONCEGUARD_KEY $ONCEGUARD_ATTEMPT $ONCEGUARD_FENCE"; test $ONCEGUARD_ATTEMPT = 2';
    const attempt = () => run("once", '["order","1"]', "--", "sh", "-c", script);
    expect(await attempt()).toMatchObject({ status: 1, stdout: expect.stringMatching(/ 1 \d+\n$/), stderr: "" });
    const second = await attempt();
    const { fence } = await guard.once.inspect(["order", 1]);
    expect(second).toMatchObject({ status: 0, stdout: `["order","1"] 2 ${fence}\n` });
    expect(await attempt()).toMatchObject({ status: 0, stdout: "", stderr: expect.stringContaining("already run") });
  });

  test("running, held and busy exit with 75, and a mismatch with 2", async () => {
    await guard.once.claim("running");
    await guard.once.release("held", (await guard.once.claim("held")).token, { hold: true });
    await guard.lock.claim("busy", { limit: 2 });
    await guard.once("mismatch", () => {}, { fingerprint: "a" });
    for (const [command, key, status, ...flags] of [
      ["once", "running", 75],
      ["once", "held", 75],
      ["lock", "busy", 75],
      ["once", "mismatch", 2, "--fingerprint", "b"],
    ]) {
      const stdout = `{"key":"${key}","status":"${key}"}\n`;
      expect(await run(command, key, "--json", ...flags, ...ECHO)).toMatchObject({ status, stdout });
    }
    expect((await run("lock", "busy", "--limit", "2", ...ECHO)).stdout).toBe("ran\n");
  });

  test("the line of --json is a line of its own, whatever the command printed", async () => {
    const { stdout } = await run("lock", "joined", "--json", "--", "printf", "no line end");
    expect(stdout).toBe('no line end\n{"key":"joined","status":"ran"}\n');
  });

  test("with --on-crash hold, a command that is killed is held and one that fails is not", async () => {
    await run("once", "killed", "--on-crash", "hold", "--", "sh", "-c", "kill -KILL $$");
    await run("once", "failed", "--on-crash", "hold", "--", "false");
    expect((await guard.once.inspect("killed")).status).toBe("held");
    expect((await guard.once.inspect("failed")).status).toBe("failed");
  });

  test("without Redis nothing runs, and the password is not shown", async () => {
    const result = await run("once", "k", "--redis", `redis://:hunter2@127.0.0.1:${await freePort()}`, ...ECHO);
    expect(result).toMatchObject({ status: 69, stdout: "" });
    expect(result.stderr).not.toContain("hunter2");
  });

  test("a server that evicts is refused unless --allow-eviction is given", async () => {
    const cache = await startRedis(["--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"]);
    onTestFinished(cache.stop);
    const refused = await run("once", "k", "--redis", cache.url, ...ECHO);
    expect(refused).toMatchObject({ status: 69, stdout: "", stderr: expect.stringContaining("--allow-eviction") });
    expect((await run("once", "k", "--redis", cache.url, "--allow-eviction", ...ECHO)).stdout).toBe("ran\n");
    expect(await run("doctor", "--redis", cache.url)).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/problem +eviction.*\n +To do: .*noeviction/),
    });
  });

  test("a flag before the command's name wins over the environment", async () => {
    await runCli(["--namespace", "typed", "once", "spaced", ...ECHO], {
      env: { ...env, ONCEGUARD_NAMESPACE: "other" },
    });
    expect((await json("status", "spaced", "--namespace", "typed")).once.status).toBe("done");
  });

  test("a guarded command loads no package beside the bundle", () => {
    const spy = join(tempFolder(), "spy.cjs");
    writeFileSync(spy, 'process.on("exit", () => console.log(JSON.stringify(Object.keys(require.cache))));');
    const loaded = execFileSync(process.execPath, ["-r", spy, CLI, "lock", "light", "--", "true"], {
      env: cliEnv(env),
    });
    expect(JSON.parse(loaded).filter((path) => path.includes("node_modules"))).toEqual([]);
  });
});

test.each([
  [["once", ...ECHO], "one key"],
  [["once", "k", "echo", "ran"], "then --"],
  [["once", "two", "words", ...ECHO], "one key"],
  [["once", "", ...ECHO], "The key"],
  [["once", "k", "--lease", "30", ...ECHO], "unit"],
  [["lock", "k", "--limit", "many", ...ECHO], "whole number"],
  [["once", "k", "--redis", "", ...ECHO], "address"],
  [["once", "k", "--redis", "redis://localhost", "--local", ...ECHO], "not both"],
  [["status", "--tls-ca", "no-such.pem"], "no-such.pem"],
  [["audit", "--since", "yesterday"], "since"],
  [["audit", "--since", "2027-02-31"], "since"],
  [["status", '["order",""]'], "key"],
  [["staus"], "status"],
])("the wrong call %j exits with 2 and names the cause", async (args, cause) => {
  expect(await run(...args)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(cause) });
});

test.each(["once", "lock", "status", "reset", "audit", "doctor", "local-redis"])("%s has examples", async (name) => {
  expect(await run(name, "--help")).toMatchObject({ status: 0, stdout: expect.stringContaining("Examples:") });
});

test("help ends quietly when its reader has left", async () => {
  const { child, done } = startCli(["dead-letters", "--help"]);
  child.stdout.destroy();
  expect(await done).toMatchObject({ status: 0, stderr: "" });
});

test("serve takes the authority for Redis from its configuration", async () => {
  const [folder, port] = [tempFolder(), String(await freePort())];
  const { certFile, keyFile } = makeCertificate(folder, "localhost");
  const files = ["--tls-cert-file", certFile, "--tls-key-file", keyFile];
  onTestFinished((await startRedis(["--tls-port", port, "--tls-auth-clients", "no", ...files])).stop);
  writeFileSync(join(folder, "config.yaml"), `redis: rediss://localhost:${port}\ntlsCa: ${certFile}\n`);
  const { output } = startCli(["serve", "--port", "0", "--config", join(folder, "config.yaml")]);
  await expect.poll(() => output.stderr, { timeout: 20_000 }).toContain("Listening on");
});

describe("status and reset", () => {
  test("status shows who holds a key, with control characters made harmless", async () => {
    const key = "evil\x1b[2J\n\u009b\u202e";
    const { token, fence } = await guard.as({ who: "worker-7" }).lock.claim(key);
    await guard.lock.renew(key, token, { progress: "3 of 9" });
    const { stdout } = await run("status");
    expect(stdout).toMatch(/lock +evil\\u001b\[2J\\u000a\\u009b\\u202e +running .* worker-7 +3 of 9\n/);
    expect((await json("status", key)).lock.holders).toMatchObject([{ fence, who: "worker-7" }]);
    expect((await json("status")).leases).toContainEqual(expect.objectContaining({ kind: "lock", key }));
  });

  test("finished work runs again after a reset, and held work can be recorded as done", async () => {
    await guard.once("again", () => ({ id: 1n }));
    expect((await run("status", "again")).stdout).toMatch(/status +done\n(.*\n)*value +\{"id":"1"\}/);
    expect(await json("reset", "again", "--status", "done")).toEqual({ key: "again", status: "reset" });
    expect(await json("reset", "again")).toEqual({ key: "again", status: "absent" });

    await guard.once.release("again", (await guard.once.claim("again")).token, { hold: true });
    await run("reset", "again", "--done");
    expect((await guard.once.claim("again")).status).toBe("duplicate");
  });

  test("status shows a result that refers to itself", async () => {
    const order: Record<string, unknown> = { id: 1n };
    order.self = order;
    await guard.once("cyclic", () => order);
    expect((await json("status", "cyclic")).once.value).toEqual({ id: "1", self: expect.stringContaining("Circular") });
  });

  test("a living owner is removed only by its own fence", async () => {
    const { fence } = await guard.lock.claim("owned");
    expect((await run("reset", "owned")).status).toBe(75);
    expect((await json("reset", "owned", "--fence", String(fence - 1))).status).toBe("changed");
    expect((await guard.lock.inspect("owned")).status).toBe("running");
    expect((await json("reset", "owned", "--fence", String(fence))).status).toBe("reset");
    expect((await guard.lock.inspect("owned")).status).toBe("free");
  });

  test("a held schedule is listed, and goes on after a reset", async () => {
    const handedOver = new Promise((resolve) =>
      guard.schedule("sync", { every: "100ms" }, ({ handOver }) => resolve(handOver())),
    );
    await guard.schedule.release("sync", await handedOver, { hold: true });
    await guard.schedule.pause("sync");
    expect((await run("status")).stdout).toMatch(/\nsync +every 100ms +held, paused/);
    expect((await json("status", "sync")).schedule.status).toBe("held");
    expect((await json("reset", "sync")).status).toBe("reset");
    expect((await json("status")).schedules).toMatchObject([{ name: "sync", status: "idle" }]);
    expect((await json("reset", "sync")).status).toBe("absent");
  });

  test("a key that two features use needs --kind", async () => {
    await guard.once("both", () => {});
    await guard.lock.claim("both");
    expect((await run("reset", "both", "--force")).status).toBe(2);
    await run("reset", "both", "--force", "--kind", "lock");
    expect(await json("status", "both")).toMatchObject({ once: { status: "done" }, lock: { status: "free" } });
  });
});

describe("audit", () => {
  test("prints a key's history as a table or as JSON lines", async () => {
    await run("once", "audited", "--who", "cron", "--link", "https://example.com/1", ...ECHO);
    expect((await run("audit", "--key", "audited")).stdout).toMatch(/^TIME.*\n.*once\.claim.*cron.*\n.*once\.complete/);
    expect(await json("audit", "--key", "audited", "--newest-first", "-n", "1")).toMatchObject({
      action: "once.complete",
      link: "https://example.com/1",
    });
  });

  test("a time with no zone is in UTC, wherever the machine is", async () => {
    await guard.once("zoned", () => {});
    const since = new Date(Date.now() - 600_000).toISOString().slice(0, 16);
    const { stdout } = await runCli(["audit", "--key", "zoned", "--since", since], {
      env: { ...env, TZ: "America/Lima" },
    });
    expect(stdout).toContain("once.complete");
  });

  test("follows, and ends quietly when its reader leaves", async () => {
    await guard.once("followed-1", () => {});
    const { child, output, done } = startCli(["audit", "-f", "--since", "1h", "--prefix", "followed-"], { env });
    await expect.poll(() => output.stdout, { timeout: 20_000 }).toContain("followed-1");
    await guard.once("followed-2", () => {});
    await expect.poll(() => output.stdout, { timeout: 20_000 }).toContain("followed-2");
    child.stdout.destroy();
    await guard.once("followed-3", () => {});
    expect(await done).toMatchObject({ status: 0, stderr: "" });
  });
});

describe("slips", () => {
  test.each([
    [["status", "--redsi=redis://:hunter2@127.0.0.1:1"], {}],
    [["redis://:hunter2@127.0.0.1:1", "status"], {}],
    [["127.0.0.1:1,password=hunter2", "status"], {}],
    [["status"], { ONCEGUARD_TLS_KEY: "-----BEGIN PRIVATE KEY-----\nhunter2" }],
    [["status"], { ONCEGUARD_TLS_KEY: "hunter2" }],
  ])("a secret in the wrong place is not printed: %j %j", async (args, more) => {
    const { status, stderr } = await runCli(args, { env: { ...env, ...more } });
    expect(status).toBe(2);
    expect(stderr).not.toContain("hunter2");
  });

  test("variables from an env file may be empty or end in a carriage return", async () => {
    const more = { ONCEGUARD_NAMESPACE: "crlf\r", ONCEGUARD_TLS_CA: "" };
    await runCli(["once", "env-file", ...ECHO], { env: { ...env, ...more } });
    expect(await json("--namespace", "crlf", "once", "env-file", ...ECHO)).toMatchObject({ status: "duplicate" });
  });

  test("a key that is not UTF-8 is refused, since others would read the same", () => {
    const script = `"$0" "$1" once "$(printf 'm\\374ller')" -- true 2>&1; echo $?`;
    const output = execFileSync("sh", ["-c", script, process.execPath, CLI], { env: cliEnv(env) });
    expect(String(output)).toMatch(/not UTF-8.*\n2\n$/);
  });

  test("a program that cannot start says why", async () => {
    const script = join(tempFolder(), "job.sh");
    writeFileSync(script, "#!/bin/sh\r\ntrue\r\n", { mode: 0o755 });
    const results = await Promise.all([run("lock", "crlf", "--", script), run("lock", "file", "--", `${script}/x`)]);
    expect(results).toMatchObject([{ status: 127, stderr: expect.stringContaining("line ends") }, { status: 126 }]);
  });
});

test("pop loses nothing to a signal while its reader is behind", async () => {
  const values = Array.from({ length: 20_000 }, (_, n) => String(n).padEnd(200));
  await guard.list("interrupted").push(values);
  const { child, done } = startCli(["pop", "interrupted", "--all"], { env });
  child.stdout.pause();
  await expect.poll(() => redis.client.llen("interrupted"), { timeout: 10_000 }).toBeLessThan(19_000);
  child.kill("SIGTERM");
  child.stdout.resume();
  const { status, stdout } = await done;
  const rest = await guard.list("interrupted").pop({ max: values.length });
  expect(stdout.split("\n").length - 1 + rest.length).toBe(values.length);
  expect(status).toBe(143);
});
