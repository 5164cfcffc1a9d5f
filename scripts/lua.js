// `import script from "./file.lua"` gives that file, all that it needs, and the engine around them, as one script.
// A file declares its needs in comments, with paths from src/core:
//
//   -- @needs lease/lease        files whose names it uses, which are placed before it
//   -- @includes delivery/take   files of operations that are to be in the same script; their names stay their own
//   -- @everyday once/everyday   the statements for the commonest cases: see engine/script.lua
//   -- @insert lease/apply       that file's lines, at this very place
//   -- @keys records             the partition's keys that it uses; it knows this one as RECORDS
import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { fileURLToPath } from "node:url";

export const CORE = fileURLToPath(new URL("../src/core/", import.meta.url));
const TEMPLATE = "engine/script";

function readFragment(name) {
  const texts = readFileSync(`${CORE}${name}.lua`, "utf8").trimEnd().split("\n");
  const declared = (word) => texts.flatMap((text) => text.match(`^-- @${word} (.+)`)?.[1].split(" ") ?? []);
  const lines = texts.map((text, index) => ({ text, file: `${name}.lua`, number: index + 1 }));
  return { lines, declared };
}

/** The lines of the script that starts from this file, each with its origin, and the keys that it must be given. */
export function joinLua(path) {
  const [placed, keys] = [new Set(), new Set()];
  const feature = relative(CORE, path).replace(/\.lua$/, "");
  const everyday = readFragment(feature).declared("everyday");
  const slots = {
    shared: () => everyday.flatMap((name) => needsOf(name)),
    everyday: () => everyday.flatMap((name) => place(name)),
    feature: () => place(feature),
  };

  function needsOf(name, neededBy = []) {
    if (neededBy.includes(name)) throw new Error(`These Lua files need each other: ${neededBy.join(", ")}`);
    const { declared } = readFragment(name);
    const others = (word, isPrivate) => declared(word).flatMap((other) => place(other, [...neededBy, name], isPrivate));
    return [...others("needs", false), ...others("includes", true)];
  }

  function place(name, neededBy, isPrivate = false) {
    if (placed.has(name)) return [];
    const needed = needsOf(name, neededBy);
    const { lines, declared } = readFragment(name);
    placed.add(name);
    for (const key of declared("keys")) keys.add(key);
    const own = lines.flatMap((line) => {
      const what = /^\s*-- @insert (\S+)/.exec(line.text)?.[1];
      return what === undefined ? [line] : (slots[what]?.() ?? place(what));
    });
    return [...needed, ...(isPrivate ? [{ text: "do" }, ...own, { text: "end" }] : own)];
  }

  const lines = place(TEMPLATE);
  const constants = [...keys].map((key) => key.replace(/[A-Z]/g, "_$&").toUpperCase());
  return {
    lines: [{ text: `local ${constants.join(", ")} = unpack(KEYS, 1, ${keys.size})` }, ...lines],
    keys: [...keys],
  };
}

/** A module whose default export is a `LuaScript` (src/core/engine/program.ts). */
function moduleOf(path) {
  const { lines, keys } = joinLua(path);
  const origins = lines.flatMap(({ file, number }, index) =>
    file && (file !== lines[index - 1].file || number !== lines[index - 1].number + 1)
      ? [[index + 1, file, number]]
      : [],
  );
  const source = lines.map(({ text }) => text.trim().replace(/^--.*/, "")).join("\n");
  return `export default ${JSON.stringify({ source, keys, origins })};`;
}

export const luaForEsbuild = {
  name: "lua",
  setup: ({ onLoad }) => onLoad({ filter: /\.lua$/ }, ({ path }) => ({ contents: moduleOf(path) })),
};

export const luaForVite = { name: "lua", load: (id) => (id.endsWith(".lua") ? moduleOf(id) : undefined) };
