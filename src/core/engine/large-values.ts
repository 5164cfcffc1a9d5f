// Lua hashes every byte of every string that it is given, which for a large value costs more than storing it. So such
// a value goes ahead of its script as a plain command, on the same socket, and the operation only names it.
//
// Nothing waits for these commands. An operation checks that its parcel is there, and the sweep looks at each member of the
// `loose` set once, to remove a parcel that no record came to name.
import type { Connection } from "../redis/connection.js";
import type { Operation } from "./operation.js";
import type { Partition } from "./partition.js";

export function sendLargeValues(
  connection: Connection,
  partition: Partition,
  batch: readonly { operation: Operation }[],
): void {
  const values: (string | Buffer)[] = [];
  const members: string[] = [];
  for (const { operation } of batch) {
    if (operation.large === undefined) continue;
    values.push(operation.large.name, operation.large.value);
    members.push(operation.large.name + operation.key);
  }
  if (members.length === 0) return;
  connection.callPipelined("HSET", [partition.key("parcels"), ...values]).catch(() => {});
  connection.callPipelined("SADD", [partition.key("loose"), ...members]).catch(() => {});
}
