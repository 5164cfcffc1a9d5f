declare module "*.lua" {
  const source: string;
  export default source;
}

/** A module and all that it imports, as one script. See scripts/script-import.js. */
declare module "*?script" {
  const source: string;
  export default source;
}
