// Lets the guard know that a call comes from inside one of its handlers, however many awaits and functions lie between.
import { AsyncLocalStorage } from "node:async_hooks";

/**
 * The answers of `once` and `lock` that leave their work undone, and two cases in which asking again cannot help:
 * "own", a lock that the handler itself held, and "inside", any refusal inside once work that has since been recorded.
 */
export type Refusal = "running" | "busy" | "held" | "mismatch" | "own" | "inside";

const OWN_STOP_PATIENCE = 1000;

const storage = new AsyncLocalStorage<HandlerCall>();
let callsRunning = 0;

/** One call of the handler of a consumer, a schedule or a listener, or of once work inside it. */
export class HandlerCall {
  isRunning = false;
  /** By field: the keys whose work was asked for, and has not run. */
  refusals: Map<string, Refusal> | undefined;
  /** By field: the holders of the keys that were granted. */
  private grants: Map<string, { slot: unknown }> | undefined;

  constructor(
    /** What cannot stop before the handler returns: its guard's engine, and its consumer or the like. */
    readonly owners: readonly object[],
    /** The gather and key whose batch it has. */
    readonly batch?: string,
    readonly outer?: HandlerCall,
  ) {}

  /** Call `end` once the handler has settled. */
  start<A, B, T>(handler: (first: A, second: B) => T, first: A, second: B): T {
    this.isRunning = true;
    callsRunning++;
    return storage.run(this, handler, first, second);
  }

  /** `isRemembered`: this is once work that will not run again. */
  end(isRemembered = false): void {
    if (this.isRunning) callsRunning--;
    this.isRunning = false;
    if (this.outer === undefined) return;
    for (const [field, refusal] of this.refusals ?? []) this.outer.refuse(field, isRemembered ? "inside" : refusal);
  }

  forOnceWork(): HandlerCall {
    return new HandlerCall(this.owners, this.batch, this);
  }

  /** Notes how a claim of this field was answered. `holder` is given for a grant. */
  note(field: string, outcome: string, holder: { slot: unknown } | undefined): void {
    if (holder !== undefined) this.root.grants = (this.root.grants ?? new Map()).set(field, holder);
    if (holder !== undefined || outcome === "duplicate") this.refusals?.delete(field);
    else if (this.root.grants?.get(field)?.slot === undefined) this.refuse(field, outcome as Refusal);
    // A once key that the handler is running needs no second run.
    else if (outcome !== "running") this.refuse(field, outcome === "busy" ? "own" : (outcome as Refusal));
  }

  private get root(): HandlerCall {
    return this.outer?.root ?? this;
  }

  private refuse(field: string, refusal: Refusal): void {
    this.refusals = (this.refusals ?? new Map()).set(field, refusal);
  }
}

/** Timers and promises that a handler leaves behind keep its context, but are no longer inside it. */
export function currentCall(): HandlerCall | undefined {
  let call = callsRunning > 0 ? storage.getStore() : undefined;
  while (call !== undefined && !call.isRunning) call = call.outer;
  return call;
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
