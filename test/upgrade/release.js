// The last release that stores format 2, built from this repository's history.
import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const COMMIT = "baa071b";
const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Builds it in this empty folder, with our installed packages, and returns its dist folder. */
export function buildRelease(folder) {
  const archive = join(folder, "release.tar");
  try {
    execFileSync("git", ["archive", "--output", archive, COMMIT], { cwd: ROOT, stdio: "pipe" });
  } catch (cause) {
    throw new Error(`Commit ${COMMIT} is not in this checkout. In a shallow clone, run git fetch --unshallow.`, {
      cause,
    });
  }
  execFileSync("tar", ["-xf", archive], { cwd: folder });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  execFileSync(process.execPath, ["scripts/build.js"], { cwd: folder, stdio: "inherit" });
  return join(folder, "dist");
}
