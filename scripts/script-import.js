// `import source from "./file.ts?script"` gives that module and all that it imports as the text of one script, for a
// thread to run. Text survives any bundler, whereas a file beside the library would be left behind.
import { resolve } from "node:path";
import { build } from "esbuild";
import { luaForEsbuild } from "./lua.js";

const SUFFIX = /\?script$/;

async function bundle(file) {
  const { outputFiles, metafile } = await build({
    entryPoints: [file],
    bundle: true,
    write: false,
    metafile: true,
    minify: true,
    platform: "node",
    target: "node20",
    format: "cjs",
    plugins: [luaForEsbuild],
  });
  return { text: outputFiles[0].text, metafile };
}

/** For esbuild. Each script is added to `bundles`, for the licences of what it holds. */
export const scriptsForEsbuild = (bundles) => ({
  name: "script",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: SUFFIX }, ({ path, resolveDir }) => ({
      path: resolve(resolveDir, path.replace(SUFFIX, "")),
      suffix: "?script",
    }));
    onLoad({ filter: /\.ts$/ }, async ({ path, suffix }) => {
      if (suffix !== "?script") return undefined;
      const script = await bundle(path);
      bundles.push(script);
      return { contents: script.text, loader: "text" };
    });
  },
});

export const scriptsForVite = {
  name: "script",
  async load(id) {
    if (!SUFFIX.test(id)) return undefined;
    return `export default ${JSON.stringify((await bundle(id.replace(SUFFIX, ""))).text)};`;
  },
};
