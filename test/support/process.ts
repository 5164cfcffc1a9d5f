import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";

/**
 * Runs `body` in a real process that has the built library connected as `guard`. There, `say(value)` reports to the
 * test, `await told()` waits for the test's `tell()`, `sleep` is that of node:timers/promises, and `block(ms)` keeps the
 * event loop.
 */
export function startGuardProcess(url: string, options: object, body: string) {
  const source = `
    import { once as event } from "node:events";
    import { setTimeout as sleep } from "node:timers/promises";
    import { connect } from "onceguard";
    const say = (value) => console.log(JSON.stringify(value));
    const told = () => event(process.stdin, "data");
    const block = (ms) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    const url = ${JSON.stringify(url)};
    const guard = await connect(url, ${JSON.stringify(options)});
    ${body}
    await guard.close();
    process.stdin.destroy();`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", source], { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  onTestFinished(() => void child.kill("SIGKILL"));
  return {
    exited,
    signal: (name: NodeJS.Signals) => child.kill(name),
    tell: () => child.stdin.write("go\n"),
    async hear() {
      const { value, done } = await lines.next();
      if (done) throw new Error("The process ended without saying more.");
      return JSON.parse(value);
    },
  };
}
