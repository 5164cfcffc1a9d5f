// A scan's cursor means nothing to any process but the one that gave it out, and a restarted server may have lost its
// latest writes. Neither would show as an error, so a backup or restore counts only if the servers stayed the same.
import type { Engine } from "../engine/engine.js";
import { OnceguardError } from "../errors.js";

/** Returns a check that throws if they have changed since. */
export async function noteServers(engine: Engine): Promise<() => Promise<void>> {
  const before = await serversOf(engine);
  return async () => {
    if ((await serversOf(engine)) === before) return;
    const message = "Redis restarted, failed over or moved a slot meanwhile, so keys may be missing. Try again.";
    throw new OnceguardError("REDIS_UNAVAILABLE", message);
  };
}

async function serversOf({ connection, settings }: Engine): Promise<string> {
  const infos = await connection.info().catch((error: unknown) => {
    if (settings.allowEviction) return []; // such a user need not be allowed INFO
    throw error;
  });
  const ranges = await connection.slotRanges();
  return JSON.stringify([infos.map((info) => info.run_id).sort(), ranges.map(String).sort()]);
}
