// Blocks the main thread, as a synchronous call does. It sleeps, so the other processes keep their share of the machine.
import { LEASE } from "../common.js";

export function createBlocker({ random, kinds, stallWatch }) {
  let planned;

  function block() {
    const { ms, timer, done } = planned;
    planned = undefined;
    clearTimeout(timer);
    stallWatch.ignoring(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms));
    done();
  }

  return {
    /** Resolves after the block. One that is meant for work comes without it if this client gets none of that kind. */
    plan: ({ ms, isInWork }) =>
      new Promise((done) => {
        const place = isInWork && { kind: random.pick(kinds), moment: random.pick(["start", "end"]) };
        planned = { ms, done, ...place, timer: setTimeout(block, isInWork ? LEASE : 0) };
      }),

    /** Work says here that it is at its start or its end. */
    reach(kind, moment) {
      if (planned?.kind === kind && planned.moment === moment) block();
    },
  };
}
