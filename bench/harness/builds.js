// The builds of Onceguard that run: ours, and the one that --against names.
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { settings } from "./settings.js";

export const buildIn = (dist, name, namespace) => ({
  name,
  namespace,
  library: pathToFileURL(join(dist, "index.js")).href,
  cli: join(dist, "cli.cjs"),
});

// Two builds may store different formats, so each has a namespace. These are equally long, and so are their keys.
export const ours = buildIn(fileURLToPath(new URL("../../dist", import.meta.url)), "onceguard", "default");
export const other = settings.against && buildIn(settings.against, "other build", "against");
export const builds = other ? [ours, other] : [ours];

/** A guard of this build, in the build's namespace unless `options` name another. */
export async function connectWith({ library, namespace }, url, options) {
  return (await import(library)).connect(url, { namespace, ...options });
}

export async function withGuard(build, url, use, options) {
  const guard = await connectWith(build, url, options);
  try {
    return await use(guard);
  } finally {
    await guard.close();
  }
}
