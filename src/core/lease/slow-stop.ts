import type { Engine } from "../engine/engine.js";
import { OnceguardError } from "../errors.js";

const PATIENCE = 30_000;

/** Work that awaits its own stop waits for ever. That cannot be told from slow work, so it is only pointed out. */
export function warnOfSlowStop(engine: Engine, what: string, stopped: Promise<void>): Promise<void> {
  const message = `Stopping ${what} has waited ${PATIENCE / 1000}s for running work. If that work awaits or returns stop(), it never ends: write \`void stop()\` there.`;
  const timer = setTimeout(() => engine.warn(new OnceguardError("TIMEOUT", message)), PATIENCE).unref();
  return stopped.finally(() => clearTimeout(timer));
}
