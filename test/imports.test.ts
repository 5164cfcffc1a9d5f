// Biome holds the imports to one direction. A mistyped pattern would allow everything in silence, so each rule is tried.
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "./support/cli.js";

const WRONG_WAY = {
  src: ["./server/index.js"],
  "src/core": ["../cli/main.js", "ioredis", "fastify"],
  "src/core/redis": ["../engine/engine.js", "../session.js", "../../server/index.js"],
  "src/core/engine": ["../once/run.js", "../delivery/queue.js", "../guard.js", "ioredis/built/Redis.js"],
  "src/core/delivery": ["../list/pop.js"],
  "src/core/once": ["../lock/index.js", "../index.js", "../connect.js", "../../sinks/index.js", "ioredis"],
  "src/core/audit/sink": ["../../once/index.js", "../../guard.js"],
  "src/sinks": ["../server/index.js", "../core/key.js"],
  "src/local-redis": ["../sinks/index.js", "ioredis"],
  "src/dashboard": ["../core/engine/engine.js", "../server/index.js"],
  "src/server/api": ["../../cli/output.js", "../../sinks/file.js", "../../core/once/index.js"],
  "src/cli": ["../server/app.js", "../core/key.js", "ioredis"],
  "n8n/shared": ["../../src/server/index.js", "../../src/core/lease/holder.js"],
};

test("the linter refuses every import that runs the wrong way, and cycles", () => {
  const root = tempFolder();
  cpSync("biome.json", join(root, "biome.json"));
  const files = Object.entries(WRONG_WAY).flatMap(([folder, targets]) =>
    targets.map((target, index) => [`${folder}/${index || "index"}.ts`, target]),
  );
  files.push(["src/cli/hen.ts", "./egg.js"], ["src/cli/egg.ts", "./hen.js"]);
  for (const [file, target] of files) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), `import "${target}";\n`);
  }

  const flags = ["--vcs-enabled=false", "--reporter=github", "--max-diagnostics=none"];
  const { stdout } = spawnSync(resolve("node_modules/.bin/biome"), ["lint", ...flags], { cwd: root, encoding: "utf8" });
  const refusals = stdout.match(/(noRestrictedImports|noImportCycles),.*/g)?.join("\n") ?? "";
  expect(files.filter(([file]) => !refusals.includes(`${file},`))).toEqual([]);
});
