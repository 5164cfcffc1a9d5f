import { spawn } from "node:child_process";
import { join } from "node:path";
import type { Family, Traits } from "./family.js";

/** `killAt` is a time on the machine's clock. SIGTERM comes `grace` milliseconds before it. */
export type WatchdogNews = Traits | { killAt: number; grace: number };

interface Watchdog {
  tell(news: WatchdogNews): void;
  /** Ends the watchdog, and resolves to whether it had begun to end the command. */
  dismiss(): Promise<boolean>;
}

/**
 * Starts the process of watchdog-main.ts. Nothing waits for it to load: its news carry absolute times and keep in the
 * pipe. `onGone` is called if it ends before it is dismissed.
 */
export function startWatchdog(family: Family, onGone: () => void): Watchdog {
  const child = spawn(process.execPath, [join(__dirname, "watchdog.cjs"), family.id], {
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
    env: { ...process.env, NODE_OPTIONS: "" },
  });
  if (child.pid === undefined) {
    child.on("error", () => {});
    throw new Error("The command was not run, because the process that watches it could not be started.");
  }
  let acted = false;
  child.stdout.on("data", () => {
    acted = true;
  });
  child.stdin.on("error", () => {});
  child.on("exit", onGone);
  const closed = new Promise((resolve) => child.on("close", resolve));

  return {
    tell: (news) => void child.stdin.write(`${JSON.stringify(news)}\n`),
    async dismiss() {
      child.off("exit", onGone).kill("SIGKILL");
      await closed;
      return acted;
    },
  };
}
