// The service's public face.
export { loadConfig } from "./config/load.js";
export { SIGN_IN_MINUTES } from "./dashboard.js";
export { createLog, warningsTo } from "./log.js";
export { startService } from "./service.js";
export { loadToken } from "./token.js";
