// Runs luacheck on the script that each Lua file makes, which also shows that the file declares all that it needs.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CORE, joinLua } from "./lua.js";

const REDIS_GLOBALS = ["redis", "KEYS", "ARGV", "struct", "cjson", "cmsgpack"];
/** A shared file has names that only some scripts use. Such a warning counts only if every script gives it. */
const UNUSED = /^W(2\d\d|3[123]1)$/;

/** The engine's own files are in every script, and everyday statements make sense only in that of their feature. */
const isPart = (file) => /^engine\/(script|open|hashes|close)\.lua$|\/(everyday|apply)\.lua$/.test(file);
const files = readdirSync(CORE, { recursive: true }).filter((file) => file.endsWith(".lua") && !isPart(file));
const scripts = files.map((file) => joinLua(join(CORE, file)).lines);
const folder = mkdtempSync(join(tmpdir(), "onceguard-lua-"));
for (const [index, lines] of scripts.entries()) {
  writeFileSync(join(folder, `${index}.lua`), `${lines.map(({ text }) => text).join("\n")}\n`);
}
const options = ["--std", "lua51", "--codes", "--formatter", "plain", "--no-max-line-length"];
const { stdout, stderr, status, error } = spawnSync("luacheck", [".", ...options, "--read-globals", ...REDIS_GLOBALS], {
  cwd: folder,
  encoding: "utf8",
});
rmSync(folder, { recursive: true });
if (error) throw new Error("Could not run luacheck. Debian's package is lua-check.", { cause: error });
if (status > 2) throw new Error(stdout + stderr);

const warnings = new Map();
for (const [, script, line, code, message] of stdout.matchAll(/(\d+)\.lua:(\d+):\d+: \((\w+)\) (.*)/g)) {
  const { file = files[script], number = 1 } = scripts[script][line - 1];
  const text = `src/core/${file}:${number}: ${message.replace(/ on line \d+/, "")}`;
  if (!warnings.has(text)) warnings.set(text, { file, code, seenIn: new Set() });
  warnings.get(text).seenIn.add(files[script]);
}
for (const [text, { file, code, seenIn }] of warnings) {
  const scriptsWithFile = scripts.filter((lines) => lines.some((line) => line.file === file));
  if (UNUSED.test(code) && seenIn.size < scriptsWithFile.length) continue;
  console.error(`${text} (in the script of ${[...seenIn][0]})`);
  process.exitCode = 1;
}
