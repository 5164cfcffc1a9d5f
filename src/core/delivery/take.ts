import { performance } from "node:perf_hooks";
import { forward, type Params, type Reply, type Result } from "../engine/operation.js";
import type { Program } from "../engine/program.js";
import { acquire } from "../lease/claim.js";
import { type Job, listedJobs, readJobs } from "./job.js";
import { CONSUME, RENEW } from "./programs.js";
import type { DeliveryQueue } from "./queue.js";
import { keepTidy } from "./tidy.js";

export interface Take {
  token: string;
  result: Result;
  jobs: Job[];
  /** Milliseconds until another job may be ready; Infinity if none is in sight. */
  nextIn: number;
}

/** An operation that takes jobs. Its params have the length of their leases. */
export interface TakeOperation {
  key: string;
  params: Params;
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

export function takeOperation(queue: DeliveryQueue, params: Params, token: string, room: Room): TakeOperation {
  return { key: queue.id, params, token, payload: `${room.slots} ${room.ahead} ${room.suspects}` };
}

type TakeResult = Result & { take: Take };

interface Taking<T> {
  program?: Program;
  /** This process will renew the leases, which `accept` then has to see to. */
  isHeldHere: boolean;
  accept(take: Take): T;
  withdraw?: (() => void) | undefined;
}

/** Acquires the leases of one take. */
export function takeJobs<T>(queue: DeliveryQueue, operation: TakeOperation, taking: Taking<T>): Promise<T> {
  const { program = CONSUME, isHeldHere, accept, withdraw } = taking;
  const length = operation.params.fields.lease as number;

  async function ask(): Promise<TakeResult> {
    const result = await queue.run(program, operation);
    const [stored, next, listed = []] = result.detail as [Reply[], Reply, Buffer[]?];
    const jobs = (await readJobs(queue, stored)).concat(listedJobs(listed, result.fence));
    const nextIn = Number(next) < 0 ? Number.POSITIVE_INFINITY : Number(next);
    return { ...result, readAt: performance.now(), take: { token: operation.token, result, jobs, nextIn } };
  }

  return acquire<T, TakeResult>({
    engine: queue.engine,
    length,
    isHeldHere,
    ask: (receiver) => forward(ask(), receiver),
    accept: ({ take }) => accept(take),
    renewUnread: () => renewUnread(queue, operation, length),
    withdraw,
  });
}

/** By the params of the take. */
const renewalParams = new WeakMap<Params, Params>();

function renewUnread(queue: DeliveryQueue, { key, token, params: taken }: TakeOperation, lease: number): () => void {
  const params = renewalParams.get(taken) ?? queue.params("renew-take", { lease });
  renewalParams.set(taken, params);
  const { partition, keys } = queue.locate(queue.engine.opened);
  return queue.engine.renewer.repeat(RENEW, { key, token, params, touches: keys }, lease, partition);
}

/** The jobs of a take that will not be started: all, or those from `firstId` on. */
export interface Unstarted {
  token: string;
  firstId?: string;
}

/** Undoes a take that had these params, if it was made. No attempt is counted. */
export function giveBack(queue: DeliveryQueue, taken: Params, { token, firstId }: Unstarted): Promise<Result> {
  const params = queue.params("return", { side: taken.fields.side, countsValues: true });
  return queue.run(CONSUME, { key: queue.id, params, token, payload: firstId, order: queue.id });
}

/** For a caller that has no consumer to repeat its take after a fault, and did not make a token to repeat it with. */
export function withdrawal(
  queue: DeliveryQueue,
  operation: TakeOperation,
  own: string | undefined,
): (() => void) | undefined {
  // If this fails too, the lease runs out.
  return own === undefined ? () => void giveBack(queue, operation.params, operation).catch(() => {}) : undefined;
}

/** Runs `attempt` until it gives more than a number of milliseconds to sleep for. `topic` ends a sleep early. */
export async function waitForTake<T extends object>(
  queue: DeliveryQueue,
  topic: string,
  signal: AbortSignal | undefined,
  attempt: () => Promise<T | number>,
): Promise<T> {
  keepTidy(queue.session);
  const watch = queue.engine.wakeups.watch(topic);
  try {
    for (;;) {
      signal?.throwIfAborted();
      const answer = await attempt();
      if (typeof answer !== "number") return answer;
      if (answer > 0) await watch.sleep(answer, signal);
    }
  } finally {
    watch.stop();
  }
}
