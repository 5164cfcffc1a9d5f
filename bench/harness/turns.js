// Contenders take turns, so that a machine whose speed drifts treats them all alike.
import { POOL_SIZES } from "./pool.js";

/** How much of a whole turn the trial of a pool size takes. Six of them stand in for the warm-up. */
const TRIAL_SHARE = 0.2;

/** Each size is tried twice, there and back, since the first trials run code that is not yet compiled. */
async function warmUp({ turn, callers = 1 }, score) {
  const sizes = POOL_SIZES.filter((size) => size <= callers);
  if (sizes.length === 1) return turn({ poolSize: 1, share: 1 }).then(() => 1);
  const trials = [];
  for (const poolSize of [...sizes, ...sizes.toReversed()]) {
    trials.push({ poolSize, score: score(await turn({ poolSize, share: TRIAL_SHARE })) });
  }
  return trials.reduce((best, trial) => (trial.score > best.score ? trial : best)).poolSize;
}

/**
 * Warms every entry up, gives each a turn in every round, and resolves to { poolSize, runs } for each.
 *
 * An entry is { turn({ poolSize, share }), callers? }. One that has several `callers` at once gets the pool size whose
 * trial has the highest `score`.
 */
export async function interleave(entries, rounds, score) {
  const outcomes = [];
  for (const entry of entries) outcomes.push({ poolSize: await warmUp(entry, score), runs: [] });
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < entries.length; turn++) {
      const index = (turn + round) % entries.length;
      const { poolSize, runs } = outcomes[index];
      runs.push(await entries[index].turn({ poolSize, share: 1 }));
    }
  }
  return outcomes;
}
