import { performance } from "node:perf_hooks";
import { jobToken } from "../delivery/job.js";
import { register } from "../delivery/overview.js";
import type { DeliveryQueue } from "../delivery/queue.js";
import { policyOf, retryRules } from "../delivery/rules.js";
import { takeJobs, takeOperation, waitForTake, withdrawal } from "../delivery/take.js";
import type { Params } from "../engine/operation.js";
import { forLatest } from "../latest.js";
import { waitRule } from "../lease/rules.js";
import { newToken, storedToken } from "../lease/token.js";
import { abortSignal, duration, integer, optionsReader } from "../options.js";
import { sideRule } from "./pop.js";
import { readValue, siftText } from "./text.js";
import type { List, TakenValue, TakeOptions } from "./types.js";

const readOptions = optionsReader(
  "take",
  {
    ...retryRules,
    side: sideRule,
    max: integer(1, { max: 1000 }),
    wait: waitRule,
    pollInterval: duration("100ms", { min: 1 }),
  },
  ["signal", "token"],
);

type TakeSettings = ReturnType<typeof readOptions>;

export function takerOf(queue: DeliveryQueue): List["take"] {
  const paramsFor = forLatest((settings: TakeSettings) =>
    queue.startParams("take", { ...policyOf(settings), side: settings.side, countsValues: true }),
  );
  return async (options) => {
    const settings = readOptions(options);
    return takeByHand(queue, paramsFor(settings), settings, options);
  };
}

async function takeByHand(
  queue: DeliveryQueue,
  params: Params,
  settings: TakeSettings,
  options?: TakeOptions,
): Promise<TakenValue[]> {
  const signal = abortSignal(options?.signal);
  const token = storedToken(options?.token ?? newToken());
  const operation = takeOperation(queue, params, token, { slots: settings.max, ahead: 0, suspects: settings.max });
  const deadline = performance.now() + settings.wait;
  await register(queue);

  const withdraw = withdrawal(queue, operation, options?.token);
  const { jobs } = await waitForTake(queue, queue.id, signal, async () => {
    const take = await takeJobs(queue, operation, {
      isHeldHere: false,
      accept: (all) => siftText(queue, all),
      withdraw,
    });
    if (take.jobs.length > 0) return take;
    if (take.result.outcome === "claimed" || take.nextIn === 0) return 0;
    const left = deadline - performance.now();
    return left <= 0 ? take : Math.min(left, take.nextIn, settings.pollInterval);
  });
  return jobs.map((job) => ({
    value: readValue(job),
    token: jobToken(token, job.id),
    attempt: job.attempt,
    fence: job.fence,
  }));
}
