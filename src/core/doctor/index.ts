import { isWaitBlocked } from "../engine/replication.js";
import { lossKey } from "../redis/keys.js";
import type { Session } from "../session.js";
import { examine } from "./checks.js";
import { measureUse } from "./memory.js";
import type { Finding } from "./types.js";

export function createDoctor(session: Session): () => Promise<Finding[]> {
  const { connection, settings } = session.engine;
  return async () => {
    const [infos, lostAt, blocksWait, use] = await Promise.all([
      connection.info(),
      connection.call("GET", [lossKey(settings.namespace)]) as Promise<string | null>,
      // Waiting for no replica returns at once.
      connection.callPrimaries("WAIT", [0, 1]).then(() => false, isWaitBlocked),
      // A server in trouble may run no script, and the other findings then say why.
      measureUse(session).catch(() => undefined),
    ]);
    return examine({ infos, minReplicas: settings.minReplicas, blocksWait, lostAt, use });
  };
}
