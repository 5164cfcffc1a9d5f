import { type Action, Link, type Router } from "./link.js";
import type { Wire } from "./wire.js";

/** Routes everything to one primary. `find` connects to whichever server that is at the moment. */
export function singleRouter(
  find: (signal: AbortSignal) => Promise<Wire>,
  first: Wire,
  timeout: number,
  signal: AbortSignal,
): Router {
  const link = new Link(() => find(signal), timeout, signal, first);
  return {
    run: (_key, action) => link.run(action),
    runOnPrimaries: async <T>(action: Action<T>) => [await link.run(action)],
    open: (_key, scope) => find(scope),
  };
}
