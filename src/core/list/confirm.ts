// A primary that has been replaced still says that it took the values, and then throws them away.
import type { Engine } from "../engine/engine.js";
import { hasCode, messageOf, OnceguardError } from "../errors.js";
import { push } from "./push.js";
import type { PushOptions, PushRow } from "./types.js";

/** `push`, which where there are replicas resolves only once they have the values. */
export async function pushConfirmed(
  engine: Engine,
  list: string,
  values: readonly string[],
  options: PushOptions | undefined,
): Promise<PushRow[]> {
  const { failover } = engine.connection;
  const primary = failover?.primaryOf(list) ?? "";
  const [rows, replicas] = await Promise.all([
    push(engine.connection, list, values, options),
    engine.settings.minReplicas || (failover?.replicasOf(list) ?? engine.server.replicasLately()),
  ]);
  if (replicas === 0) return rows;
  try {
    await engine.whenOpen((store) => store.confirmEarlierWrites(store.partitionNear(list), primary));
    return rows;
  } catch (cause) {
    // A user who may only push has no way to ask.
    if (hasCode(cause, "PERMISSION_DENIED") && engine.settings.minReplicas === 0) return rows;
    const message = `Redis took the values, but a failover may lose them. ${messageOf(cause)}`;
    const doubt = { isSuccess: false, message, code: "NOT_REPLICATED", outcomeUnknown: true, listLength: null };
    const value = rows.map((row) => (row.isSuccess ? { ...row, ...doubt } : row));
    throw new OnceguardError("NOT_REPLICATED", message, { cause, value, outcomeUnknown: true });
  }
}
