// Stopping waits for running work, so work that awaits its own stop would wait for ever. V8's async stack trace lists
// the functions that are waiting for the current one, which finds that circle at no cost to work that never stops.
import type { Engine } from "../engine/engine.js";
import { OnceguardError } from "../errors.js";

const PATIENCE = 30_000;
const FIRST_LOOK = 1;
const MARK = "stoppingWork";

/** An async function that awaits the user's work. It must belong to one consumer, listener or schedule alone. */
export type Caller = (...args: never[]) => Promise<unknown>;

/** Resolves with `stopped`, or without it where the result is awaited by work that `caller` is running. */
export async function untilStopped(
  engine: Engine,
  what: string,
  stopped: Promise<void>,
  caller?: Caller,
): Promise<void> {
  for (let wait = FIRST_LOOK, waited = 0; waited < PATIENCE; waited += wait, wait = Math.min(2 * wait, 1000)) {
    if ((await endsWithin(stopped, wait)) || (caller !== undefined && isAwaitedBy(caller))) return;
  }
  // The trace ends at a promise that has several takers, so a circle through one goes unseen.
  const message = `Stopping ${what} has waited ${PATIENCE / 1000}s for running work. Does that work wait for the stop?`;
  engine.warn(new OnceguardError("TIMEOUT", message));
  await stopped;
}

function endsWithin(stopped: Promise<void>, ms: number): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms, false);
    stopped.then(() => resolve(true), reject).finally(() => clearTimeout(timer));
  });
}

function isAwaitedBy(caller: Caller): boolean {
  const [{ name }, { stackTraceLimit }] = [caller, Error];
  Object.defineProperty(caller, "name", { value: MARK });
  Error.stackTraceLimit = Number.POSITIVE_INFINITY;
  const trace = String(new Error().stack);
  Error.stackTraceLimit = stackTraceLimit;
  Object.defineProperty(caller, "name", { value: name });
  return trace.includes(MARK);
}
