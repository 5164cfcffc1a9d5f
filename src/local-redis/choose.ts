import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { invalid } from "../core/index.js";
import { homeFile, homeFolder, makeFolder } from "./home.js";

const MARKER = "uses-shared-redis";

export interface ServerChoice {
  /** An address from a flag or a configuration file. */
  redis?: string;
  /** Use the private server, whatever the environment says. */
  local?: boolean;
}

/**
 * The shared address to use, or `undefined` for the private server. Cron often loses the environment, and work that
 * fell back to an empty private server would run again, so a home that has used a shared address never falls back.
 */
export function sharedAddress({ redis, local }: ServerChoice): string | undefined {
  if (local && redis !== undefined) throw invalid("Give either --redis or --local, not both.");
  if (local) return undefined;
  const address = redis ?? (process.env.ONCEGUARD_REDIS_URL || undefined);
  if (address === undefined && existsSync(homeFile(MARKER))) {
    throw invalid(
      "No Redis address was given, but this home has used a shared server before. Set ONCEGUARD_REDIS_URL or --redis, " +
        `or pass --local for the private server. Deleting ${homeFile(MARKER)} makes that the default again.`,
    );
  }
  return address;
}

/** Notes that the home has used a shared address. The address itself may hold a password, and is not kept. */
export function rememberSharedUse(): void {
  try {
    const home = homeFolder();
    if (existsSync(join(home, MARKER))) return;
    makeFolder(home);
    writeFileSync(join(home, MARKER), "While this file exists, onceguard needs an address or --local.\n");
  } catch {
    // A home that cannot be written cannot hold a private server to fall back to either.
  }
}
