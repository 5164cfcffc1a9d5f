// Builds dist/. n8n loads one file per node; each is a stub over one shared bundle, so that all nodes in a process
// share the connection pool and the heartbeat. The core is a file of its own, which the heartbeat's thread loads too.
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const { n8n } = JSON.parse(readFileSync("package.json", "utf8"));
const stubs = [...n8n.nodes, ...n8n.credentials];
const sourceOf = (stub) => stub.replace(/^dist/, ".");

rmSync("dist", { recursive: true, force: true });
const common = {
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  // n8n finds a node's class by its name.
  keepNames: true,
  loader: { ".lua": "text" },
  external: ["n8n-workflow"],
  outdir: "dist",
};
const { metafile } = await build({ ...common, metafile: true, entryPoints: { core: "../src/core/index.ts" } });
const toCore = () => ({ path: "./core.js", external: true });
const plugins = [{ name: "core", setup: ({ onResolve }) => onResolve({ filter: /src\/core\/index\.js$/ }, toCore) }];
await build({ ...common, plugins, entryPoints: ["shared/heartbeat-thread.ts"] });
await build({
  ...common,
  plugins,
  stdin: { contents: stubs.map((stub) => `export * from "${sourceOf(stub)}";`).join("\n"), resolveDir: "." },
  outdir: undefined,
  outfile: "dist/onceguard.js",
});

for (const stub of stubs) {
  const [name] = basename(stub).split(".");
  mkdirSync(dirname(stub), { recursive: true });
  writeFileSync(
    stub,
    `exports.${name} = require("${"../".repeat(stub.split("/").length - 2)}onceguard.js").${name};\n`,
  );
}
for (const stub of n8n.nodes) cpSync(`${sourceOf(stub)}on`, `${stub}on`);
cpSync("icons", "dist/icons", { recursive: true });

const bundled = new Set(
  Object.keys(metafile.inputs).map((file) => file.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? ".."),
);
const licences = [...bundled].sort().flatMap((folder) =>
  readdirSync(folder)
    .filter((file) => /^licen[cs]e/i.test(file))
    .map((file) => `# ${folder === ".." ? "onceguard" : basename(folder)}\n\n${readFileSync(`${folder}/${file}`)}`),
);
writeFileSync("dist/LICENSES.txt", licences.join("\n\n"));
