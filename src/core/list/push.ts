import { choice, flag, integer, optionsReader } from "../options.js";
import type { Connection } from "../redis/connection.js";
import { sendRows } from "../redis/rows.js";
import type { PushOptions, PushRow } from "./types.js";

const readOptions = optionsReader("push", {
  side: choice("left", "right"),
  batchSize: integer(100, { max: 10_000 }),
  failFast: flag(true),
});

/** Adds the values in order, and gives a row for each. If the call is cut short, the error's `value` has the rows. */
export async function push(
  connection: Connection,
  list: string,
  values: readonly string[],
  options?: PushOptions,
): Promise<PushRow[]> {
  const { side, batchSize, failFast } = readOptions(options);
  const command = side === "left" ? "LPUSH" : "RPUSH";
  return sendRows<PushRow>(values, {
    valuesPerCommand: batchSize,
    oneAtATime: connection.isCluster,
    failFast,
    send: (batch) => connection.callPipelined(command, [list, ...batch]),
    row: (request, listLength) => ({ isSuccess: true, message: "Pushed.", request, listLength }),
  });
}
