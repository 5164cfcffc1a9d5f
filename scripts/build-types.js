// Writes dist/types/: the declarations that the public face leads to, and no others.
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { relative } from "node:path";

const [ALL, SHIPPED] = ["dist/all-types", "dist/types"];
const tsc = (...args) =>
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", ...args], { encoding: "utf8" });

rmSync(SHIPPED, { recursive: true, force: true });
tsc("-p", "tsconfig.types.json", "--outDir", ALL);
for (const file of tsc("--ignoreConfig", "--listFilesOnly", `${ALL}/index.d.ts`).trim().split(/\r?\n/)) {
  const name = relative(ALL, file);
  if (!name.startsWith("..")) cpSync(file, `${SHIPPED}/${name}`);
}
rmSync(ALL, { recursive: true });

writeFileSync(`${SHIPPED}/package.json`, '{ "type": "commonjs" }\n');
// The declarations mention Node's types, which TypeScript no longer loads unasked.
const entry = `${SHIPPED}/index.d.ts`;
writeFileSync(entry, `/// <reference types="node" />\n${readFileSync(entry, "utf8")}`);
