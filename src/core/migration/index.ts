// Brings a partition up to the current format, when a script has found it in an older one. Calls wait meanwhile.
//
// A field of the partition says "3", "3 closing" or "3 migrating", and every script looks at it first. The migration
// sets "3 migrating" in one atomic step, from which on no older client can write, and "3" when all is converted.
// A later release first sets "3 closing", under which this one ends its work but starts none. Format 2 had no such
// state, so its work gets a few seconds in which to pause by itself, and is held if it does not.
//
// For the next format, add a file like format-2.lua that calls `defineMigration`, and list it here.
import { performance } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { type Operation, Params, type Result } from "../engine/operation.js";
import { Program } from "../engine/program.js";
import { queueKeys } from "../redis/keys.js";
import format2 from "./format-2.lua";

const MIGRATIONS = [new Program(format2).unconfirmed().migrating()];

/** For how many milliseconds older clients may go on working. */
const PATIENCE = 3000;
const LOOK_EVERY = 10;

type Run = (program: Program, operation: Operation) => Promise<Result>;

/** Without a list's own key, which may be in another slot of a Cluster, or closed to this ACL user. */
function ownKeys(prefix: string, queue: string): string[] {
  return (queueKeys(prefix, queue) as string[]).filter((key) => key.startsWith(prefix));
}

/** `run` runs an operation in the partition that has this prefix. Several clients may do this at once. */
export async function migrate(prefix: string, run: Run): Promise<void> {
  for (const program of MIGRATIONS) {
    const forceAt = performance.now() + PATIENCE;
    let queue: string | undefined;
    for (;;) {
      const params = new Params({ action: "migrate", force: performance.now() > forceAt, queue });
      const touches = queue === undefined ? undefined : ownKeys(prefix, queue);
      const { outcome, detail } = await run(program, { key: "migrate:", params, touches });
      if (outcome === "done") break;
      if (outcome === "busy") await sleep(LOOK_EVERY);
      queue = detail?.toString();
    }
  }
}
