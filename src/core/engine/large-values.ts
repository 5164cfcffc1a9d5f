// Lua hashes every byte of every string that it is given, which for a large value costs more than storing it. So such
// a value goes ahead of its script as a plain command, on the same socket, and the operation only names it.
//
// Nothing waits for these commands. An operation checks that its value is there, and gives it a deadline. Until then
// the deadline is 0, so the sweep removes a value whose operation never came.
import type { Connection } from "../redis/connection.js";
import type { Operation } from "./operation.js";
import type { Partition } from "./partition.js";

export function sendLargeValues(
  connection: Connection,
  partition: Partition,
  batch: readonly { operation: Operation }[],
): void {
  const values: (string | Buffer)[] = [];
  const deadlines: string[] = [];
  for (const { operation } of batch) {
    if (operation.large === undefined) continue;
    values.push(operation.large.name, operation.large.value);
    deadlines.push("0", operation.large.name);
  }
  if (values.length === 0) return;
  connection.callPipelined("HSET", [partition.key("largeValues"), ...values]).catch(() => {});
  connection.callPipelined("ZADD", [partition.key("largeExpiry"), "NX", ...deadlines]).catch(() => {});
}
