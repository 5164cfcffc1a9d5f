// Each line of bash runs twice, with `flock` and with `onceguard lock` as $GUARD, and must give the same output.
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { CLI, cliEnv, runCli, tempFolder } from "../support/cli.js";
import { freePort, startRedis } from "../support/redis.js";

const redis = await startRedis();
afterAll(redis.stop);
const patiently = { timeout: 20_000, interval: 20 };

function outputOf(line, env) {
  const options = { cwd: tempFolder(), env: cliEnv({ ONCEGUARD_REDIS_URL: redis.url, ...env }), encoding: "latin1" };
  return new Promise((resolve) => {
    const bash = execFile("bash", ["-c", `${line}; echo status $?`], options, (_, stdout) => resolve(stdout));
    bash.stdin.end();
  });
}

const ENVIRONMENT = "env -0 | grep -zav '^ONCEGUARD_\\(KEY\\|FENCE\\|ATTEMPT\\|RUN_\\)' | sort -z";
const ODD = `env -i "PATH=$PATH" "ONCEGUARD_REDIS_URL=$ONCEGUARD_REDIS_URL" ONCEGUARD_HOME=home`;

describe.runIf(process.platform === "linux")("as with flock", () => {
  test.each([
    ["more descriptors", "echo a >f; $GUARD bash -c 'cat <&3; cat <&12; cat <&19; cat $0' <(echo b) 3<f 12<f 19<f"],
    ["a large environment", "for n in {0..9}; do printf -v V$n %100000s; export V$n; done; $GUARD printenv V9 | wc -c"],
    ["every low descriptor", "echo a >f; $GUARD sh -c 'cat <&9; cat' 3<f 4<f 5<f 6<f 7<f 8<f 9<f <f"],
    [
      "closed streams",
      "$GUARD sh -c 'for n in 0 1 2; do [ /dev/fd/$n -ef /dev/null ] && exit 1; done; echo x' <&- 2>&-",
    ],
    [
      "streams that do not block",
      `perl -MFcntl -e 'fcntl STDIN, F_SETFL, O_NONBLOCK; exec @ARGV' $GUARD grep flags /proc/self/fdinfo/0 < <(:)`,
    ],
    ["streams that block", "$GUARD sh -c 'sleep 0.8; grep -h flags /proc/self/fdinfo/[012]' < <(:) 2>&1 | cat"],
    ["ignored signals", "(trap '' HUP INT QUIT PIPE USR1 TSTP; exec $GUARD grep SigIgn /proc/self/status)"],
    ["blocked signals", "env --block-signal=USR2,TERM $GUARD grep SigBlk /proc/self/status"],
    ["no ignored signals", "$GUARD grep '^Sig[IB]' /proc/self/status"],
    [
      "limits, mask and priority",
      "ulimit -Sn 321 -Sc 7; umask 027; nice $GUARD sh -c 'cat /proc/$$/limits; umask; nice'",
    ],
    ["arguments", `$GUARD printf '[%s]' $'caf\\xe9\\n' '' "it's" '\\n $HOME' é -- --help --env-file x`],
    ["odd variables", `${ODD} a.b=1 'f%%=() { :; }' $'L=\\xe9\\n' $'\\xe9=\\'' IFS=x PWD=/y E= $GUARD ${ENVIRONMENT}`],
    ["a large environment", `big=$(seq 20000); ${ODD} "A=$big" "B=$big" $GUARD ${ENVIRONMENT} | cksum`],
    [
      "Node's variables",
      `${ODD} NODE_OPTIONS='-r ./missing' NODE_DEBUG=net NODE_CHANNEL_FD=3 $GUARD 2>&1 ${ENVIRONMENT}`,
    ],
    ["a script without #!", "echo 'echo $0 $1' >s; chmod +x s; $GUARD ./s a"],
    ["odd names of programs", `for p in a=b $'\\xe9'; do cp /bin/echo $p; PATH=$PATH: $GUARD $p ran; done`],
    ["a folder that is not UTF-8", `mkdir $'\\xe9'; cd $'\\xe9'; $GUARD sh -c 'basename "$(pwd -P)"'`],
    ["a folder that is gone", "mkdir d; cd d; rmdir ../d; $GUARD echo ran"],
    ["death by a signal", "$GUARD sh -c 'kill -TERM $$'"],
    ["the terminal's modes", `SHELL=/bin/sh script -qec "$GUARD stty -echo; stty" /dev/null`],
  ])("%s", async (_, line) => {
    const env = { ONCEGUARD_HOME: tempFolder() };
    const [theirs, ours] = await Promise.all([
      outputOf(line, { ...env, GUARD: `flock ${env.ONCEGUARD_HOME}` }),
      outputOf(line, { ...env, GUARD: `${CLI} lock ${randomUUID()} --lease 2s --` }),
    ]);
    expect(theirs).toMatch(/^.+status 0\n$|^status 143/s);
    expect(ours).toBe(theirs);
  });
});

describe("signals that are not meant for it", () => {
  /** Starts the command line in a group of its own, with these signals ignored. */
  function startIgnoring(signals, args) {
    const child = spawn("sh", ["-c", `trap "" ${signals}; exec "$0" "$@" 2>&1`, CLI, ...args], {
      detached: true,
      env: cliEnv({ ONCEGUARD_REDIS_URL: redis.url }),
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    const run = {
      child,
      output: "",
      closed: once(child, "close"),
      shows: (text) => expect.poll(() => run.output, patiently).toMatch(text),
      signal(...names) {
        for (const name of names) process.kill(-child.pid, name);
      },
    };
    child.stdout.on("data", (chunk) => {
      run.output += chunk;
    });
    return run;
  }
  const ECHO = ["sh", "-c", "echo started; read line; echo read $line"];

  test("lock goes on under nohup, and behind a script's &", async () => {
    const run = startIgnoring("HUP INT QUIT", ["lock", randomUUID(), "--", ...ECHO]);
    await run.shows("started");
    run.signal("SIGHUP", "SIGINT", "SIGQUIT");
    run.child.stdin.write("on\n");
    expect(await run.closed).toEqual([0, null]);
    expect(run.output).toBe("started\nread on\n");
  });

  test("so does schedule", async () => {
    const run = startIgnoring("HUP INT QUIT", ["schedule", randomUUID(), "--every", "100ms", "--", ...ECHO]);
    await run.shows("started");
    run.signal("SIGHUP", "SIGINT", "SIGQUIT");
    run.child.stdin.write("on\n");
    await run.shows("read on\nstarted");
    run.signal("SIGTERM");
    expect(await run.closed).toEqual([0, null]);
  });

  test("so does serve, where SIGUSR1 starts no debugger", async () => {
    const port = await freePort();
    const run = startIgnoring("HUP INT QUIT", ["serve", "--port", String(port)]);
    await run.shows("Dashboard");
    run.signal("SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1");
    expect((await fetch(`http://127.0.0.1:${port}/readyz`)).status).toBe(200);
    run.signal("SIGTERM");
    expect(await run.closed).toEqual([0, null]);
    expect(run.output).toContain("SIGTERM");
    expect(run.output).not.toMatch(/debugger/i);
  });
});

test.runIf(process.platform === "linux")("the private server keeps none of its starter's descriptors", async () => {
  const env = { ONCEGUARD_HOME: tempFolder() };
  onTestFinished(async () => void (await runCli(["local-redis", "stop"], { env })));
  const line = `exec 200>held; flock 200; ${CLI} local-redis start >/dev/null; exec 200>&-; flock -n held echo free`;
  expect(await outputOf(line, env)).toBe("free\nstatus 0\n");
});
