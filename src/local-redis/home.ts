// Cron, systemd, sudo and a login shell each give a user other variables. So the home is found from the user's account,
// which is the same in all of them, and the folders that variables name can only be linked to from there.
import { accessSync, constants, existsSync, mkdirSync, statSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { dirname, join, resolve } from "node:path";
import { messageOf, OnceguardError } from "../core/index.js";

/** The folder for what Onceguard keeps on this machine. */
export function homeFolder(): string {
  return homeFolders()[0];
}

/** The home, then the other folders that this environment names, where an earlier release kept its files. */
export function homeFolders(): [string, ...string[]] {
  const { ONCEGUARD_HOME } = process.env;
  if (ONCEGUARD_HOME) return [resolve(ONCEGUARD_HOME)];
  const folders = namedFolders();
  const [home = folders.at(-1), ...others] = folders.filter(isOurs);
  if (home === undefined) throw unavailable("This user has no home folder. Set ONCEGUARD_HOME to one you can write.");
  return [home, ...others];
}

/** A folder that this environment means for the server's files, and that would be passed over in silence. */
export function unusableFolder(): string | undefined {
  if (process.env.ONCEGUARD_HOME) return undefined;
  const [last, usable] = [namedFolders().at(-1), homeFolders()];
  if (last === undefined || usable.includes(last)) return undefined;
  return existsSync(serverFolder(last)) || process.env.XDG_DATA_HOME ? last : undefined;
}

function namedFolders(): string[] {
  const { XDG_DATA_HOME } = process.env;
  const isMac = process.platform === "darwin";
  const data = isMac ? "Library/Application Support" : ".local/share";
  const folders = [() => userInfo().homedir, homedir].flatMap((find) => {
    try {
      return resolve(find(), data, "onceguard");
    } catch {
      // A container may run as a user that has no account.
      return [];
    }
  });
  if (XDG_DATA_HOME && !isMac) folders.push(resolve(XDG_DATA_HOME, "onceguard"));
  return [...new Set(folders)];
}

/** The path of one of the home's files. One that this environment has always found elsewhere stays in use. */
export function homeFile(name: string): string {
  const paths = homeFolders().map((folder) => join(folder, name));
  return paths.findLast((path) => existsSync(path)) ?? join(homeFolder(), name);
}

export function serverFolder(home: string): string {
  return join(home, "redis");
}

/** Whether this user has, or can make, a private server in the folder. */
function isOurs(home: string): boolean {
  let nearest = serverFolder(home);
  while (!existsSync(nearest)) nearest = dirname(nearest);
  // sudo may leave HOME as it was, and root can write anywhere.
  if (process.getuid?.() === 0 && statSync(nearest).uid !== 0) return false;
  try {
    // A running server can be reached where a service sees the home as read-only.
    accessSync(nearest, nearest === serverFolder(home) ? constants.X_OK : constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** Creates a folder and its parents, for their owner alone. */
export function makeFolder(path: string): void {
  try {
    mkdirSync(path, { recursive: true, mode: 0o700 });
  } catch (cause) {
    throw unavailable(`Cannot create ${path} (${messageOf(cause)}). Set ONCEGUARD_HOME to a folder you can write.`);
  }
}

export function unavailable(message: string): OnceguardError {
  return new OnceguardError("REDIS_UNAVAILABLE", message);
}
