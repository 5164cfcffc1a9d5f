import { type Logger, pino } from "pino";
import type { OnceguardError } from "../core/index.js";
import { advisedMessage } from "../local-redis/index.js";
import type { Config } from "./config/schema.js";
import { TargetFailure } from "./target.js";

/** One JSON object a line, on standard output. */
export function createLog(level: Config["server"]["logLevel"]): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, formatters, timestamp: pino.stdTimeFunctions.isoTime });
}

/** For the guard's `onWarning`. A failed call to a target has been logged already, with the event or tick it was for. */
export function warningsTo(log: Logger): (warning: OnceguardError) => void {
  return ({ code, message, cause }) => {
    if (!(cause instanceof TargetFailure)) log.warn({ code }, advisedMessage({ code, message }));
  };
}
