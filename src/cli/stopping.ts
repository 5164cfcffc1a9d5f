import { isIgnored } from "./caller.js";

const SIGNALS = (["SIGINT", "SIGTERM", "SIGHUP"] as const).filter((signal) => !isIgnored(signal));

/** Calls `stop` at the first request to end. A second request then ends the process at once. */
export function onStopSignal(stop: (signal: NodeJS.Signals) => void): void {
  const listener = (signal: NodeJS.Signals): void => {
    for (const each of SIGNALS) process.off(each, listener);
    stop(signal);
  };
  for (const signal of SIGNALS) process.on(signal, listener);
}
