// What a command leaves running when it exits. As with flock, the key is held while any process keeps a descriptor that
// the command was given. Many languages close those for a child, so a process in the command's group counts too. One
// that has let go of both is a daemon, such as ssh's shared connection, and no part of the work.
import type { Readable } from "node:stream";
import { notice } from "../output.js";
import { type Family, machineClock } from "./family.js";
import type { Process } from "./processes.js";

/** A wait that is longer than this could be for a process that never ends, so it is reported. */
const QUIET_MS = 5000;
const MAX_POLL_MS = 250;

export class Background {
  private isPipeKept = true;
  private wake = (): void => {};

  /** `pipe` is our end of the one that the command was given. */
  constructor(
    private readonly family: Family,
    private readonly pipe: Readable,
  ) {
    pipe.on("error", () => {}).resume();
    pipe.on("close", () => {
      this.isPipeKept = false;
      this.wake();
    });
  }

  /** Waits until all has ended, or until `giveUpAt()` on the machine's clock. Resolves to whether it has ended. */
  async wait(giveUpAt: () => number): Promise<boolean> {
    const since = machineClock();
    let hasReported = false;
    for (let pause = 5; ; pause = Math.min(2 * pause, MAX_POLL_MS)) {
      // The pipe is asked first: unlike a search, it cannot miss a process that starts another and ends.
      if (!this.isPipeKept && this.family.workers().length === 0) return true;
      if (machineClock() >= giveUpAt()) return false;
      if (!hasReported && machineClock() - since > QUIET_MS && giveUpAt() === Number.POSITIVE_INFINITY) {
        hasReported = true;
        const advice = "The key is held until then. For a server that is to stay, use --leave-background.";
        notice(`The command has exited. Waiting for ${named(this.family.workers())} to end. ${advice}`);
      }
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, Math.min(pause, giveUpAt() - machineClock()));
        this.wake = () => resolve(clearTimeout(timer));
      });
    }
  }

  /** Ends what is left, by `killAt` at the latest, and says so. */
  async end(killAt: number): Promise<void> {
    const workers = this.family.workers();
    if (workers.length > 0) notice(`Ending ${named(workers)}, which the command left running.`);
    await this.family.end(killAt, () => this.family.workers());
  }

  close(): void {
    this.pipe.destroy();
  }
}

function named(processes: Process[]): string {
  return processes.map(({ name, pid }) => `${name} (${pid})`).join(", ") || "a process that it started";
}
