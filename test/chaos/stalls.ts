import { now } from "./common.js";
import type { Span } from "./faults.js";

const INTERVAL = 20;
const STALL = 150;

/**
 * Notes when this process does not get to run. All traffic passes through its proxies, so each such time is a fault of
 * every link that nobody dealt, and a sign that the servers and clients were kept waiting too.
 */
export function watchForStalls() {
  const stalls: Span[] = [];
  let from = now();
  const timer = setInterval(() => {
    const to = now();
    if (to - from > STALL) stalls.push({ from, to });
    from = to;
  }, INTERVAL);
  return { stalls, stop: () => clearInterval(timer) };
}
