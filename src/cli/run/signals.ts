import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, constants, openSync } from "node:fs";
import { ignoredSignals, isIgnored } from "../caller.js";
import { signalProcess } from "./family.js";

const ENDING: readonly NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGQUIT"];
const heeded = (...signals: NodeJS.Signals[]): NodeJS.Signals[] => signals.filter((signal) => !isIgnored(signal));
export const STOPPING: readonly NodeJS.Signals[] = heeded(...ENDING, "SIGHUP");
export const FORWARDED: readonly NodeJS.Signals[] = heeded(...STOPPING, "SIGUSR1", "SIGUSR2");

export function hasTerminal(): boolean {
  try {
    closeSync(openSync("/dev/tty", constants.O_RDONLY | constants.O_NONBLOCK));
    return true;
  } catch {
    return false;
  }
}

/** Passes our signals on to a command without doubling any. Returns the function that stops doing so. */
export function forwardSignals(command: () => ChildProcess, sharesOurGroup: boolean): () => void {
  const witness = sharesOurGroup ? new GroupWitness() : undefined;
  const forward = async (signal: NodeJS.Signals): Promise<void> => {
    if (await witness?.wasSignalled()) return;
    const child = command();
    // A shell runs its trap only once its current child has ended, so a request to end goes to the whole group.
    if (!sharesOurGroup && child.pid && ENDING.includes(signal)) signalProcess(-child.pid, signal);
    else child.kill(signal);
  };
  for (const signal of FORWARDED) process.on(signal, forward);
  return () => {
    for (const signal of FORWARDED) process.off(signal, forward);
    witness?.close();
  };
}

/**
 * Ctrl-C reaches our whole process group, the command included, and many programs take a second SIGINT as "quit
 * without cleaning up". Node does not say who sent a signal, so an idle `cat` in the group tells: if it still echoes,
 * the signal was for us alone.
 */
class GroupWitness {
  private cat = this.start();
  private closed = false;

  async wasSignalled(): Promise<boolean> {
    const { child, ended } = this.cat;
    const echoed = new Promise<false>((resolve) => child.stdout?.once("data", () => resolve(false)));
    child.stdin?.write("\n");
    const signalled = await Promise.race([echoed, ended]);
    if (signalled && !this.closed && this.cat.child === child) this.cat = this.start();
    return signalled;
  }

  close(): void {
    this.closed = true;
    this.cat.child.stdin?.end();
  }

  private start(): { child: ChildProcess; ended: Promise<boolean> } {
    // Its death must be of a signal that we hear of too.
    const script = `${ignoredSignals.map((signal) => `trap "" ${signal};`).join("")} ulimit -c 0; command -p cat`;
    const child = spawn("/bin/sh", ["-c", script], { stdio: ["pipe", "pipe", "ignore"] });
    child.on("error", () => {}).stdin.on("error", () => {});
    return { child, ended: new Promise((resolve) => child.on("close", () => resolve(true))) };
  }
}
