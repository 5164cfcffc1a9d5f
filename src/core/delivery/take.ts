import type { Reply, Result, Terms } from "../engine/step.js";
import { isTransient, OnceguardError } from "../errors.js";
import { isStale, MAX_REFRESHES, tooSlowFor } from "../lease/claim.js";
import { type Job, listedJobs, readJobs } from "./job.js";
import { CONSUME } from "./programs.js";
import type { DeliveryQueue } from "./queue.js";
import { keepTidy } from "./tidy.js";

export interface Take {
  token: string;
  result: Result;
  jobs: Job[];
  /** Milliseconds until another job may be ready; Infinity if none is in sight. */
  nextIn: number;
}

/** A step that takes jobs. Its terms have the length of their leases. */
export interface TakeStep {
  key: string;
  terms: Terms;
  token: string;
  payload: string;
}

interface Room {
  /** Jobs that can be started at once. */
  slots: number;
  /** How many more would be kept ready. */
  ahead: number;
  /** How many of them may be suspected of crashing a process. */
  suspects: number;
}

export function takeStep(queue: DeliveryQueue, terms: Terms, token: string, room: Room): TakeStep {
  return { key: queue.id, terms, token, payload: `${room.slots} ${room.ahead} ${room.suspects}` };
}

/** Repeating the step extends its leases, so a reply that came too late, or without its values, is asked for again. */
export async function takeJobs(queue: DeliveryQueue, step: TakeStep, program = CONSUME): Promise<Take> {
  const lease = step.terms.fields.lease as number;
  for (let tries = 0; tries <= MAX_REFRESHES; tries++) {
    const result = await queue.run(program, step);
    const [stored, nextIn, listed = []] = result.detail as [Reply[], number, Buffer[]?];
    const read = await readJobs(queue, stored).catch(unlessTransient);
    if (read === undefined || isStale(result, lease)) continue;
    const jobs = read.concat(listedJobs(listed, result.fence));
    return { token: step.token, result, jobs, nextIn: nextIn < 0 ? Number.POSITIVE_INFINITY : nextIn };
  }
  throw tooSlowFor(lease);
}

function unlessTransient(error: unknown): undefined {
  if (!isTransient(error)) throw error;
}

/** The jobs of a take that will not be started: all, or those from `firstId` on. */
export interface Unstarted {
  token: string;
  firstId?: string;
}

/** Undoes a take that had these terms, if it was made. No attempt is counted. */
export function giveBack(queue: DeliveryQueue, taken: Terms, { token, firstId }: Unstarted): Promise<Result> {
  const terms = queue.terms("return", { side: taken.fields.side, tally: "count" });
  return queue.run(CONSUME, { key: queue.id, terms, token, payload: firstId });
}

interface Waiting {
  step: TakeStep;
  /** What wakes the caller. */
  topic: string;
  /** The caller made the token and can repeat the take, so after a fault it is not ours to give back. */
  isRepeatable: boolean;
  signal: AbortSignal | undefined;
}

/** For a caller with no consumer. Runs `attempt` until it gives a take, or else sleeps for the milliseconds it gives. */
export async function waitForTake(
  queue: DeliveryQueue,
  { step, topic, isRepeatable, signal }: Waiting,
  attempt: () => Promise<Take | number>,
): Promise<Take> {
  keepTidy(queue.session);
  const watch = queue.engine.wakeups.watch(topic);
  try {
    for (;;) {
      signal?.throwIfAborted();
      const answer = await attempt();
      if (typeof answer !== "number") return answer;
      if (answer > 0) await watch.sleep(answer, signal);
    }
  } catch (error) {
    // If this fails too, the lease runs out.
    const mayHaveTaken = error instanceof OnceguardError && error.outcomeUnknown;
    if (mayHaveTaken && !isRepeatable) giveBack(queue, step.terms, step).catch(() => {});
    throw error;
  } finally {
    watch.stop();
  }
}
