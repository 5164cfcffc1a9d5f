// Builds the code in dist/. A package that is not in `dependencies` is always bundled.
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { licencesOf } from "./licences.js";
import { luaForEsbuild } from "./lua.js";
import { scriptsForEsbuild } from "./script-import.js";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const dependencies = Object.keys(JSON.parse(readFileSync("package.json", "utf8")).dependencies);
const bundled = { bundle: true, metafile: true };
const scripts = [];
const plugins = [luaForEsbuild, scriptsForEsbuild(scripts)];
const node = { ...bundled, platform: "node", target: "node20", format: "cjs", plugins };

/** Only `serve` and `audit export` need these, and they import them on demand. */
const HEAVY = /fastify|^(google-auth-library|pino|prom-client|yaml|zod)$/;

const bundles = await Promise.all([
  // One CommonJS build serves `import` too, so that both see the same classes.
  build({
    ...node,
    entryPoints: ["src/index.ts"],
    outfile: "dist/index.cjs",
    external: dependencies,
  }),
  // Every guarded command pays for start-up, and one file loads much faster than a tree of modules.
  build({
    ...node,
    entryPoints: ["src/cli/main.ts"],
    outfile: "dist/cli.cjs",
    banner: { js: `${readFileSync("src/cli/launcher.sh", "utf8")}*/` },
    external: dependencies.filter((name) => HEAVY.test(name)),
  }),
  build({ ...node, entryPoints: ["src/cli/run/watchdog-main.ts"], outfile: "dist/watchdog.cjs" }),
  build({
    ...bundled,
    entryPoints: ["main.tsx", "index.html", "icon.svg"].map((name) => `src/dashboard/${name}`),
    outdir: "dist/dashboard",
    loader: { ".html": "copy", ".svg": "copy" },
    minify: true,
    format: "esm",
    target: ["chrome111", "firefox121", "safari16.4"],
  }),
]);
chmodSync("dist/cli.cjs", 0o755);
writeFileSync("dist/index.js", 'export * from "./index.cjs";\n');
writeFileSync("dist/THIRD-PARTY-LICENSES.txt", licencesOf([...bundles, ...scripts]));
