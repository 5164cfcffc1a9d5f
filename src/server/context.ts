import type { Logger } from "pino";
import type { Guard } from "../core/index.js";
import type { Config } from "./config/schema.js";
import type { SignInCode } from "./dashboard.js";
import type { Metrics } from "./metrics.js";
import type { OpenCalls } from "./open-calls.js";
import type { Uploads } from "./uploads.js";

/** What every part of a running service is given. */
export interface Context {
  guard: Guard;
  config: Config;
  token: string;
  signIn: SignInCode;
  log: Logger;
  metrics: Metrics;
  openCalls: OpenCalls;
  uploads: Uploads;
}
