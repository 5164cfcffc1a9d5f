// What the mark on a fenced block in the manual promises:
//
//   js       A whole ES module. It runs against the empty server at REDIS_URL and ends by itself. Where the comment on a
//            console.log shows a `status`, the program prints that status, in the same order.
//   ts       It compiles under `strict`. `connect` and `guard` are in scope; other unknown names are the reader's own.
//   sh run   It succeeds under `sh -eu` in an empty folder, with `onceguard` on PATH and ONCEGUARD_REDIS_URL set.
//   sh       It parses, and the `onceguard` commands in it have the flags that it uses.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { promisify } from "node:util";
import { beforeEach, expect, test } from "vitest";
import { CLI, cliEnv, runCli, tempFolder } from "../support/cli.js";
import { useRedis } from "../support/guard.js";
import { blocks } from "./pages.js";

const redis = useRedis();
beforeEach(() => redis.server.client.flushall());

const run = (program: string, args: string[], options = {}) =>
  promisify(execFile)(program, args, { timeout: 25_000, killSignal: "SIGKILL", ...options });

test.each(blocks("js"))("the program at $page line $line does what it shows", async ({ source }) => {
  // Within the repository, "onceguard" resolves to the package itself.
  const env = { ...process.env, REDIS_URL: redis.server.url };
  const { stdout } = await run(process.execPath, ["--input-type=module", "--eval", source], { env });
  const shown = Array.from(source.matchAll(/console\.log.*\/\/ \{ status: "(\w+)"/g), ([, status]) => `'${status}'`);
  expect(stdout).toMatch(new RegExp(shown.join(".*"), "s"));
});

test.each(blocks("sh run"))("the commands at $page line $line succeed", async ({ source }) => {
  const bin = tempFolder();
  writeFileSync(join(bin, "onceguard"), `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`, { mode: 0o755 });
  const env = cliEnv({ PATH: bin + delimiter + process.env.PATH, ONCEGUARD_REDIS_URL: redis.server.url });
  await expect(run("sh", ["-euc", source], { cwd: tempFolder(), env })).resolves.toBeDefined();
});

test("the other commands parse, and use flags that exist", async () => {
  const helps = new Map<string, string>();
  for (const { page, line, source } of blocks("sh")) {
    await expect(run("sh", ["-nc", source]), `${page}:${line}`).resolves.toBeDefined();
    const calls = source.matchAll(/(?:^|[|&] )onceguard ((?:[a-z][a-z-]* ?){1,2})(.*?)(?= -- | [#|&]|$)/gm);
    for (const [, words, rest] of calls) {
      const command = words.trim();
      if (!helps.has(command)) helps.set(command, (await runCli([...command.split(" "), "--help"])).stdout);
      const used = [`Usage: onceguard ${command.split(" ")[0]}`, ...(rest.match(/--[a-z][a-z-]*/g) ?? [])];
      for (const text of used) expect(helps.get(command), `${page}:${line}`).toContain(text);
    }
  }
  expect(helps.size).toBeGreaterThan(0);
});

test("the TypeScript fragments compile", async () => {
  const folder = tempFolder();
  const fragments = blocks("ts");
  // Padded, so that an error's line is the page's.
  for (const { page, line, source } of fragments) {
    writeFileSync(join(folder, `${page.replaceAll("/", "-")}-${line}.ts`), `${"\n".repeat(line)}${source}export {};`);
  }
  writeFileSync(
    join(folder, "scope.d.ts"),
    'declare const guard: import("onceguard").Guard, connect: typeof import("onceguard").connect;',
  );
  const compilerOptions = {
    paths: { onceguard: [resolve("src/index.ts")], "*": [resolve("node_modules/*")] },
    typeRoots: [resolve("node_modules/@types")],
    noImplicitAny: false,
    noUnusedLocals: false,
    noUnusedParameters: false,
    allowUnreachableCode: true,
  };
  const config = { extends: resolve("tsconfig.json"), compilerOptions, include: [".", resolve("src/text-files.d.ts")] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));

  const tsc = resolve("node_modules/typescript/bin/tsc");
  const { stdout, stderr } = await run(process.execPath, [tsc], { cwd: folder }).catch((failure) => failure);
  // The product's own files answer to `npm run typecheck`, with its settings.
  const excused = /^\.\.\/|Cannot find name|No value exists in scope/;
  const errors = stdout.split(/\n(?! )/).filter((error) => error && !excused.test(error));
  expect([errors, stderr]).toEqual([[], ""]);
  expect(fragments).not.toEqual([]);
});
