import { isWaitBlocked } from "../engine/replication.js";
import { lossKey } from "../redis/keys.js";
import type { Session } from "../session.js";
import { examine } from "./checks.js";
import type { Finding } from "./types.js";

export function createDoctor({ engine }: Session): () => Promise<Finding[]> {
  const { connection, settings } = engine;
  return async () => {
    const [infos, lostAt, blocksWait] = await Promise.all([
      connection.info(),
      connection.call("GET", [lossKey(settings.namespace)]) as Promise<string | null>,
      // Waiting for no replica returns at once.
      connection.callPrimaries("WAIT", [0, 1]).then(() => false, isWaitBlocked),
    ]);
    return examine({ infos, minReplicas: settings.minReplicas, blocksWait, lostAt });
  };
}
