// The package as a user gets it: installed outside the checkout, with none of our development tools beside it.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { cliEnv } from "../support/cli.js";
import { startRedis } from "../support/redis.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "onceguard-package-"));
const repository = join(scratch, "repository");
const redis = await startRedis();
const env = cliEnv({ ONCEGUARD_HOME: join(scratch, "home"), ONCEGUARD_REDIS_URL: redis.url });

let packed: { filename: string; files: { path: string }[] };

async function run(cwd, program, ...args) {
  try {
    return (await promisify(execFile)(program, args, { cwd, env })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}

// A repository of the files as they are now, committed or not.
beforeAll(async () => {
  const files = (await run(root, "git", "ls-files", "-coz", "--exclude-standard")).split("\0");
  for (const file of files.filter((file) => file && existsSync(join(root, file)))) {
    cpSync(join(root, file), join(repository, file));
  }
  await run(repository, "git", "init", "-q");
  await run(repository, "git", "add", ".");
  await run(repository, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Copy");
  // Nothing is installed there, as in a fresh clone.
  [packed] = JSON.parse(await run(repository, "npm", "pack", "--json", "--pack-destination", scratch));
});

afterAll(async () => {
  await redis.stop();
  rmSync(scratch, { recursive: true, force: true });
});

const sources = {
  tarball: () => join(scratch, packed.filename),
  git: () => `git+${pathToFileURL(repository)}`,
};

test("the tarball holds only what runs, its types and its notices, and loads every dependency", () => {
  const paths = packed.files.map(({ path }) => path);
  const needed = /^(README.md|CHANGELOG.md|LICENSE|package.json|dist\/(\w+\.c?js|THIRD.*|dashboard\/.*|types\/.*))$/;
  expect(paths.filter((path) => !needed.test(path))).toEqual([]);
  const declarations = paths.filter((path) => path.endsWith(".d.ts") && !path.endsWith("/types.d.ts"));
  expect(
    declarations.map((path) => path.replace(/^.*\/|\.d\.ts$/g, "")).sort(),
    "A public type belongs in its folder's types.ts",
  ).toEqual(["connect", "duration", "errors", "fingerprint", "guard", "index", "key", "library"]);

  const read = (path: string) => readFileSync(join(repository, path), "utf8");
  const code = paths
    .filter((path) => path.endsWith(".cjs"))
    .map(read)
    .join("");
  const unused = Object.keys(JSON.parse(read("package.json")).dependencies).filter(
    (name) => !code.includes(`require("${name}")`) && !code.includes(`import("${name}")`),
  );
  expect(unused, "A package that is only bundled belongs in devDependencies").toEqual(["@types/node"]);
  expect(read("dist/THIRD-PARTY-LICENSES.txt")).toMatch(/^preact \d/m);
});

const program = (load, key) => `${load}
async function main() {
  const guard = await onceguard.connect(process.argv[2]);
  const outcome = await guard.once("${key}", async ({ attempt }) => ({ attempt }));
  // @ts-expect-error: there is no such status, which shows that the types are not \`any\`
  outcome.status === "other";
  if (outcome.status === "ran") console.log(outcome.value.attempt.toFixed(1), onceguard.OnceguardError.name);
  await guard.close();
}
main();`;

test.each(Object.keys(sources))("installed from %s, it has types, import, require and the command", async (source) => {
  const app = join(scratch, `app-${source}`);
  mkdirSync(app);
  writeFileSync(join(app, "package.json"), "{}");
  await run(app, "npm", "install", "--no-audit", "--prefer-offline", sources[source]());

  writeFileSync(join(app, "imports.mts"), program('import * as onceguard from "onceguard";', `import ${source}`));
  writeFileSync(join(app, "requires.cts"), program('import onceguard = require("onceguard");', `require ${source}`));
  const tsc = join(root, "node_modules/typescript/bin/tsc");
  await run(app, "node", tsc, "--strict", "--module", "node16", "imports.mts", "requires.cts");
  for (const file of ["imports.mjs", "requires.cjs"]) {
    expect(await run(app, "node", file, redis.url)).toBe("1.0 OnceguardError\n");
  }

  const guarded = () => run(app, join(app, "node_modules/.bin/onceguard"), "once", source, "--", "echo", "ran");
  expect([await guarded(), await guarded()]).toEqual(["ran\n", ""]);
});

test("the command installs globally from git, and says which flag npm needs for that", async () => {
  const prefix = join(scratch, "global");
  const install = (...flags: string[]) =>
    run(scratch, "npm", "install", "--global", "--prefix", prefix, "--prefer-offline", ...flags, sources.git());
  await expect(install()).rejects.toThrow("add --install-links");
  await install("--install-links");
  expect(await run(scratch, join(prefix, "bin/onceguard"), "once", "global", "--", "echo", "ran")).toBe("ran\n");
});
