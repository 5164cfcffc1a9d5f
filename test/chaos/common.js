// What the clients and the process that directs them must agree on.

/** Taken before a client changes the speed of its clocks. */
const nanoseconds = process.hrtime.bigint;

/** Milliseconds on the machine's monotonic clock, which all processes share and no fault here touches. */
export const now = () => Number(nanoseconds() / 1000n) / 1000;

export const LEASE = 1000;
/** Long enough to outlast a failover. */
export const LONG_LEASE = 4000;
export const TIMEOUT = 1000;
export const QUEUE = "work";
export const SCHEDULES = ["skip", "queue", "by-hand"];

/** A seeded generator (SplitMix32). */
export function randomFrom(seed) {
  let state = seed >>> 0;
  const next = () => {
    state = (state + 0x9e3779b9) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32;
  };
  const below = (limit) => Math.floor(next() * limit);
  return {
    below,
    chance: (share) => next() < share,
    between: (low, high) => low + next() * (high - low),
    pick: (items) => items[below(items.length)],
    shuffled: (items) =>
      items
        .map((item) => [next(), item])
        .sort(([a], [b]) => a - b)
        .map(([, item]) => item),
  };
}
