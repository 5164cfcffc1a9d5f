import { setTimeout as sleep } from "node:timers/promises";
import { isTransient, type OnceguardError } from "./errors.js";

const PAUSE = 200;

/** Tries until Redis answers, or until `goesOn` says no to one of its faults. `attempt` must be safe to repeat. */
export async function untilAnswered<T>(
  attempt: () => Promise<T>,
  goesOn: (fault: OnceguardError) => boolean,
): Promise<T> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!isTransient(error) || !goesOn(error)) throw error;
      await sleep(PAUSE);
    }
  }
}
