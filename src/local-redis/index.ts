export { advisedFindings, advisedMessage } from "./advice.js";
export { rememberSharedUse, type ServerChoice, sharedAddress } from "./choose.js";
export { homeFile, homeFolder, makeFolder } from "./home.js";
export { LEAST_LIMIT } from "./limits.js";
export { checkLocalRedis, closeLocalRedis, openLocalRedis } from "./one-server.js";
export { keepLocalRedis, startLocalRedis, stopLocalRedis } from "./server.js";
