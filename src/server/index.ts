// The service's public face.
export { listeningOn } from "./config/listening.js";
export { loadConfig } from "./config/load.js";
export { SIGN_IN_MINUTES } from "./dashboard.js";
export { createLog, warningsTo } from "./log.js";
export { checkListening, startService } from "./service.js";
export { checkToken, loadToken } from "./token.js";
