// Builds dist/. n8n loads one file per node; each is a stub over one shared bundle, so that all nodes in a process
// share the connection pool and the thread that renews leases.
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { luaForEsbuild } from "../../scripts/lua.js";
import { scriptsForEsbuild } from "../../scripts/script-import.js";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const { n8n } = JSON.parse(readFileSync("package.json", "utf8"));
const stubs = [...n8n.nodes, ...n8n.credentials];
const sourceOf = (stub) => stub.replace(/^dist/, ".");

rmSync("dist", { recursive: true, force: true });
const { metafile } = await build({
  stdin: { contents: stubs.map((stub) => `export * from "${sourceOf(stub)}";`).join("\n"), resolveDir: "." },
  outfile: "dist/onceguard.js",
  bundle: true,
  metafile: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  // n8n finds a node's class by its name.
  keepNames: true,
  external: ["n8n-workflow"],
  // The thread's script holds no package that the core does not.
  plugins: [luaForEsbuild, scriptsForEsbuild([])],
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
