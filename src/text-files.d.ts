/** The script that starts from this file. See scripts/lua.js. */
declare module "*.lua" {
  const script: import("./core/engine/program.js").LuaScript;
  export default script;
}

/** A module and all that it imports, as one script. See scripts/script-import.js. */
declare module "*?script" {
  const source: string;
  export default source;
}
