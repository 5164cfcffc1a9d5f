// Every socket and timer of a connection lives under an AbortSignal, so that one abort leaves nothing behind.

import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { retryDelay } from "../time.js";

/** A controller that aborts with its parent, and leaves nothing on the parent once it has. */
export function childOf(parent?: AbortSignal): AbortController {
  const child = new AbortController();
  setMaxListeners(0, child.signal);
  const abort = (): void => child.abort();
  if (parent?.aborted) abort();
  else parent?.addEventListener("abort", abort);
  child.signal.addEventListener("abort", () => parent?.removeEventListener("abort", abort));
  return child;
}

/** The pause before another attempt to connect, of up to half a second. */
export async function backOff(failures: number, signal: AbortSignal): Promise<void> {
  await sleep(retryDelay(failures, 16, 400), undefined, { signal }).catch(() => {});
}
