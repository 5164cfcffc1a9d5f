// The watchdog: a process in a session of its own that ends a guarded command when `onceguard` cannot, because it was
// killed, stopped or cut off from Redis. Its argument is the family's id, and it reads one WatchdogNews per line.
import { writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { Family, machineClock } from "./family.js";
import type { WatchdogNews } from "./watchdog.js";

const MAX_TIMER_MS = 2 ** 31 - 1;

const family = new Family(process.argv[2] ?? "");
let killAt = 0;
let grace = 0;
let timer: NodeJS.Timeout | undefined;
let ending = false;

/** There is no way back from here: a renewal that arrives late does not save a command that was told to end. */
function endFamily(): void {
  if (ending) return;
  ending = true;
  try {
    writeSync(1, "ending\n");
  } catch {
    // Nobody is left to tell.
  }
  void family.end(Math.min(killAt, machineClock() + grace)).then(() => process.exit());
}

// Unheard, this signal has Node open a debugger's port.
process.on("SIGUSR1", () => {});

createInterface({ input: process.stdin })
  .on("line", (line) => {
    const news: WatchdogNews = JSON.parse(line);
    if ("killAt" in news) {
      ({ killAt, grace } = news);
      clearTimeout(timer);
      timer = setTimeout(endFamily, Math.min(killAt - grace - machineClock(), MAX_TIMER_MS));
    } else family.traits = news;
  })
  .on("close", endFamily);
