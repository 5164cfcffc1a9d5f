// The inline form: each caller adds its value and waits, and one of them gets the batch.
import { setImmediate as nextTurn } from "node:timers/promises";
import { type Attempt, batchName, callFor, DeliveryContext, endingOf, hold, Settler } from "../delivery/attempt.js";
import { jobToken } from "../delivery/job.js";
import type { DeliveryQueue } from "../delivery/queue.js";
import { type Failure, failureOf, handlerRules, policyOf, retryRules } from "../delivery/rules.js";
import { type Take, takeJobs, waitForTake, withdrawal } from "../delivery/take.js";
import type { Handler } from "../delivery/types.js";
import { Program } from "../engine/program.js";
import { POLL_INTERVAL } from "../engine/wakeups.js";
import { currentCall } from "../handler-call.js";
import { type Key, keyText } from "../key.js";
import { leaseLost } from "../lease/holder.js";
import { newToken, storedToken } from "../lease/token.js";
import { abortSignal, callable, optionsReader, type Settings } from "../options.js";
import lua from "./inline.lua";
import type { Gather, GatherBatch, GatherClaimOptions } from "./types.js";
import { addValue, keepRule, readBatch, repeatWindow, timingOf, timingRules } from "./values.js";

const WAIT = new Program(lua);

const rules = { ...timingRules, ...retryRules, keep: keepRule };
const readJoin = optionsReader("join", { ...rules, ...handlerRules }, ["id", "signal"]);
const readClaim = optionsReader("claim", rules, ["id", "signal", "token"]);

export function inlineOf(queue: DeliveryQueue): Pick<Gather, "join" | "claim"> {
  return {
    async claim(key, value, options) {
      const taking = { isHeldHere: false, accept: ({ jobs, token }: Take) => jobs.map((job) => ({ job, token })) };
      const [taken] = await addAndWait(queue, key, value, readClaim(options), taking, options);
      if (taken === undefined) return { status: "merged" };
      const { job, token } = taken;
      const { attempt, fence } = job;
      return { status: "batch", values: readBatch(job).values, token: jobToken(token, job.id), attempt, fence };
    },

    async join(key, value, handler, options) {
      callable(handler, "The handler");
      const settings = readJoin(options);
      const taking = { isHeldHere: true, accept: (take: Take) => hold(queue, take, settings.lease) };
      const [attempt] = await addAndWait(queue, key, value, settings, taking, options);
      if (attempt === undefined) return { status: "merged" };
      return { status: "ran", value: await handle(queue, attempt, handler, settings.onRefusal) };
    },
  };
}

async function handle<R>(
  queue: DeliveryQueue,
  attempt: Attempt,
  handler: Handler<GatherBatch, R>,
  onRefusal: string,
): Promise<R> {
  const { holder, job } = attempt;
  const { engine } = queue;
  const settler = new Settler(queue);
  // Work that blocks the event loop then delays nothing that came with this batch.
  await nextTurn();
  const call = callFor(queue, attempt, [engine]);
  let value: R;
  try {
    if (!holder.isTrusted) throw leaseLost(holder.key);
    value = await call.start(handler, readBatch(job), new DeliveryContext(attempt));
  } catch (error) {
    call.end();
    const failure = endingOf(call, onRefusal, failureOf(error)) as Failure;
    if (!holder.isHandedOver) await settler.release(attempt, failure).catch(engine.warn);
    throw error;
  }
  call.end();
  if (holder.isHandedOver) return value;
  // A fault of Redis must not hide the result. The operation goes on in the background.
  const failure = endingOf(call, onRefusal, undefined);
  const lost = await (failure ? settler.release(attempt, failure) : settler.complete([attempt])).catch(engine.warn);
  if (lost?.length) throw leaseLost(holder.key, { value });
  return value;
}

/** Resolves with what `accept` makes of the batch, or with nothing if the value goes out in another caller's. */
async function addAndWait<T>(
  queue: DeliveryQueue,
  givenKey: Key,
  value: unknown,
  settings: Settings<typeof rules>,
  { isHeldHere, accept }: { isHeldHere: boolean; accept(take: Take): T[] },
  { id, signal, token: ownToken }: GatherClaimOptions = {},
): Promise<T[]> {
  abortSignal(signal)?.throwIfAborted();
  const key = keyText(givenKey);
  const token = storedToken(ownToken ?? newToken());
  const timing = timingOf(settings);
  const keep = id === undefined && ownToken === undefined ? repeatWindow(queue) : settings.keep;
  const addParams = queue.startParams("add", { gathers: true, inline: true, keep, ...timing });
  const params = queue.startParams("wait", { action: "gather.take", ...policyOf(settings), ...timing });

  // A duplicate waits for the earlier value, whose own caller may be gone.
  const part = String((await addValue(queue, addParams, token, { key, value, id })).detail);
  // The next batch of a key starts only when the handler of this one has returned, so that handler cannot wait for it.
  if (currentCall()?.batch === batchName(queue, key)) return [];
  const operation = { key: queue.auditKey(key), params, token, payload: part };
  return waitForTake(queue, `${queue.id} ${key}`, signal, () =>
    takeJobs(queue, operation, {
      program: WAIT,
      isHeldHere,
      accept: (take) => (take.result.outcome === "waiting" ? Math.min(take.nextIn, POLL_INTERVAL) : accept(take)),
      withdraw: withdrawal(queue, operation, ownToken),
    }),
  );
}
