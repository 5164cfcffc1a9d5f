import { now } from "./common.js";

const INTERVAL = 20;
const STALL = 150;

/** Reports each time that a busy machine keeps this process waiting, which is a fault that nobody dealt. */
export function watchForStalls(onStall) {
  let from = now();
  function look() {
    const to = now();
    if (to - from > STALL) onStall({ from, to });
    from = to;
  }
  const timer = setInterval(look, INTERVAL);

  return {
    /** For standing still on purpose. */
    ignoring(pause) {
      look();
      pause();
      from = now();
    },
    stop: () => clearInterval(timer),
  };
}
