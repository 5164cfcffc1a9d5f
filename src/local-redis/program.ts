import { accessSync, constants, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { unavailable } from "./home.js";

/** A link to the program that last served a folder. */
const LAST_USED = "redis.program";

/** The first Valkey server on PATH, or else the first Redis server. Cron's PATH is short, so then the last one used. */
export function findServerProgram(serverFolder: string): string {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  const found = ["valkey-server", "redis-server"]
    .flatMap((name) => folders.map((folder) => resolve(folder, name)))
    .find(isExecutable);
  const lastUsed = join(serverFolder, LAST_USED);
  if (found) return found;
  // By its own name, from which the program tells whether to be a server or a checking tool.
  if (isExecutable(lastUsed)) return readlinkSync(lastUsed);
  const install =
    process.platform === "darwin"
      ? "`brew install valkey`"
      : "`sudo apt-get install redis-server` (Debian, Ubuntu), `sudo dnf install valkey` (Fedora) or `micromamba install -c conda-forge valkey-server`";
  throw unavailable(
    `The private server needs valkey-server or redis-server on PATH. Install one with ${install}, or name a running server with --redis.`,
  );
}

export function rememberProgram(serverFolder: string, program: string): void {
  rmSync(join(serverFolder, LAST_USED), { force: true });
  symlinkSync(program, join(serverFolder, LAST_USED));
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
