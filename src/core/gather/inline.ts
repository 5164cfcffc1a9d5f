// The inline form: each caller adds its value and waits, and one of them gets the batch.
import { type Attempt, DeliveryContext, hold, Settler } from "../delivery/attempt.js";
import { jobToken } from "../delivery/job.js";
import { queueLua, retryLua } from "../delivery/programs.js";
import type { DeliveryQueue } from "../delivery/queue.js";
import { failureOf, policyOf, retryRules } from "../delivery/rules.js";
import { type Take, takeJobs, waitForTake } from "../delivery/take.js";
import { Program } from "../engine/program.js";
import { POLL_INTERVAL } from "../engine/wakeups.js";
import { type Key, keyText } from "../key.js";
import { leaseLua } from "../lease/fragments.js";
import { leaseLost } from "../lease/holder.js";
import { newToken, storedToken } from "../lease/token.js";
import { abortSignal, callable, optionsReader, type Settings } from "../options.js";
import lua from "./inline.lua";
import type { Gather, GatherClaimOptions } from "./types.js";
import { addValue, keepRule, readBatch, repeatWindow, timingOf, timingRules } from "./values.js";

const WAIT = new Program(leaseLua, queueLua, retryLua, { lua });

const rules = { ...timingRules, ...retryRules, keep: keepRule };
const readJoin = optionsReader("join", rules, ["id", "signal"]);
const readClaim = optionsReader("claim", rules, ["id", "signal", "token"]);

export function inlineOf(queue: DeliveryQueue): Pick<Gather, "join" | "claim"> {
  return {
    async claim(key, value, options) {
      const { jobs, token } = await addAndWait(queue, key, value, readClaim(options), options);
      const [job] = jobs;
      if (job === undefined) return { status: "merged" };
      const { attempt, fence } = job;
      return { status: "batch", values: readBatch(job).values, token: jobToken(token, job.id), attempt, fence };
    },

    async join(key, value, handler, options) {
      callable(handler, "The handler");
      const settings = readJoin(options);
      const take = await addAndWait(queue, key, value, settings, options);
      const [attempt] = hold(queue, take, settings.lease);
      if (attempt === undefined) return { status: "merged" };
      const work = () => handler(readBatch(attempt.job), new DeliveryContext(attempt));
      return { status: "ran", value: await settleAfter(queue, attempt, work) };
    },
  };
}

async function settleAfter<R>(queue: DeliveryQueue, attempt: Attempt, work: () => R | Promise<R>): Promise<R> {
  const { holder } = attempt;
  const settler = new Settler(queue);
  let value: R;
  try {
    value = await work();
  } catch (error) {
    if (!holder.isHandedOver) await settler.release(attempt, failureOf(error)).catch(queue.engine.warn);
    throw error;
  }
  if (holder.isHandedOver) return value;
  // A fault of Redis must not hide the result. The acknowledgement goes on in the background.
  const lost = await settler.complete([attempt]).catch(queue.engine.warn);
  if (lost?.length) throw leaseLost(holder.key, { value });
  return value;
}

/** Returns a take with the batch, or with nothing if the value went out in another caller's. */
async function addAndWait(
  queue: DeliveryQueue,
  givenKey: Key,
  value: unknown,
  settings: Settings<typeof rules>,
  { id, signal, token: ownToken }: GatherClaimOptions = {},
): Promise<Take> {
  abortSignal(signal)?.throwIfAborted();
  const key = keyText(givenKey);
  const token = storedToken(ownToken ?? newToken());
  const timing = timingOf(settings);
  const keep = id === undefined && ownToken === undefined ? repeatWindow(queue) : settings.keep;
  const addTerms = queue.startTerms("add", { gathers: true, inline: true, keep, ...timing });
  const terms = queue.startTerms("wait", { action: "gather.take", ...policyOf(settings), ...timing });

  // A duplicate waits for the earlier value, whose own caller may be gone.
  const part = String((await addValue(queue, addTerms, token, { key, value, id })).detail);
  const step = { key: queue.auditKey(key), terms, token, payload: part };
  const waiting = { step, topic: `${queue.id} ${key}`, isRepeatable: ownToken !== undefined, signal };
  return waitForTake(queue, waiting, async () => {
    const take = await takeJobs(queue, step, WAIT);
    return take.result.outcome === "waiting" ? Math.min(take.nextIn, POLL_INTERVAL) : take;
  });
}
