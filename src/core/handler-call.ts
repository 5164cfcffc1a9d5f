// Lets the guard know that a call comes from inside one of its handlers, however many awaits and functions lie between.
import { AsyncLocalStorage } from "node:async_hooks";

/** The answers of `once` and `lock` that leave their work undone. */
export type Refusal = "running" | "busy" | "held" | "mismatch";

const OWN_STOP_PATIENCE = 1000;

const storage = new AsyncLocalStorage<HandlerCall>();
let callsRunning = 0;

/** One call of the handler of a consumer, a schedule or a listener. */
export class HandlerCall {
  isRunning = false;
  /** By field: the keys whose work the handler asked for, and that has not run. */
  refusals: Map<string, Refusal> | undefined;

  constructor(
    /** What cannot stop before the handler returns: its guard's engine, and its consumer or the like. */
    readonly owners: readonly object[],
    /** The gather and key whose batch it has. */
    readonly batch?: string,
  ) {}

  /** Call `end` once the handler has settled. */
  start<A, B, T>(handler: (first: A, second: B) => T, first: A, second: B): T {
    this.isRunning = true;
    callsRunning++;
    return storage.run(this, handler, first, second);
  }

  end(): void {
    if (this.isRunning) callsRunning--;
    this.isRunning = false;
  }
}

/** Timers and promises that a handler leaves behind keep its context, but are no longer inside it. */
export function currentCall(): HandlerCall | undefined {
  const call = callsRunning > 0 ? storage.getStore() : undefined;
  return call?.isRunning ? call : undefined;
}

export function noteGuard(field: string, status: Refusal | "ran" | "duplicate"): void {
  const call = currentCall();
  if (call === undefined) return;
  if (status === "ran" || status === "duplicate") call.refusals?.delete(field);
  else call.refusals = (call.refusals ?? new Map()).set(field, status);
}

/**
 * Waits until `owner` has stopped. That takes for ever if the caller is one of its handlers and awaits this, which cannot
 * be told from a handler that is still at work. So such a caller waits for its own handler only for a moment.
 */
export function awaitStop(owner: object, stopped: Promise<void>): Promise<void> {
  const call = currentCall();
  if (!call?.owners.includes(owner)) return stopped;
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => call.isRunning && resolve(), OWN_STOP_PATIENCE);
    stopped.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
