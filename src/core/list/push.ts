import type { Engine } from "../engine/engine.js";
import { hasCode, messageOf, OnceguardError } from "../errors.js";
import { choice, flag, integer, optionsReader } from "../options.js";
import { sendRows } from "../redis/rows.js";
import type { PushOptions, PushRow } from "./types.js";

const readOptions = optionsReader("push", {
  side: choice("left", "right"),
  batchSize: integer(100, { max: 10_000 }),
  failFast: flag(true),
});

/** Adds the values in order, and gives a row for each. If the call is cut short, the error's `value` has the rows. */
export async function push(
  engine: Engine,
  list: string,
  values: readonly string[],
  options?: PushOptions,
): Promise<PushRow[]> {
  const { side, batchSize, failFast } = readOptions(options);
  const { connection } = engine;
  const primary = connection.failover?.primaryOf(list) ?? "";
  const command = side === "left" ? "LPUSH" : "RPUSH";
  const sending = sendRows<PushRow>(values, {
    valuesPerCommand: batchSize,
    oneAtATime: connection.isCluster,
    failFast,
    send: (batch) => connection.callPipelined(command, [list, ...batch]),
    row: (request, listLength) => ({ isSuccess: true, message: "Pushed.", request, listLength }),
  });
  const hasReplicas = (connection.failover?.replicasOf(list) ?? engine.server.fewestReplicas) > 0;
  return connection.seeThrough(hasReplicas ? sending.then((rows) => confirm(engine, list, primary, rows)) : sending);
}

/** A primary that has been replaced still says that it took the values, and then throws them away. */
async function confirm(engine: Engine, list: string, primary: string, rows: PushRow[]): Promise<PushRow[]> {
  try {
    const store = await engine.open();
    await store.confirmEarlierWrites(store.beside(list), primary);
    return rows;
  } catch (cause) {
    // A user who may only push has no way to ask.
    if (hasCode(cause, "PERMISSION_DENIED")) return rows;
    const message = `Redis took the values, but a failover may lose them. ${messageOf(cause)}`;
    const doubt = {
      isSuccess: false,
      message,
      code: "NOT_REPLICATED",
      outcomeUnknown: true,
      listLength: null,
    } as const;
    const value = rows.map((row) => (row.isSuccess ? { ...row, ...doubt } : row));
    throw new OnceguardError("NOT_REPLICATED", message, { cause, value, outcomeUnknown: true });
  }
}
