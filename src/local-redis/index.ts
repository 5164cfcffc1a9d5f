export { rememberSharedUse, type ServerChoice, sharedAddress } from "./choose.js";
export { homeFolder, makeFolder } from "./home.js";
export { keepLocalRedis, startLocalRedis, stopLocalRedis } from "./server.js";
