// Lua hashes every byte of every string that it is given, which for a large value costs more than storing it. So such
// a value goes ahead of its script as a plain command, on the same socket, and the step only names it.
//
// Nothing waits for these commands. A step checks that its parcel is there, and the sweep looks at each member of the
// `loose` set once, to remove a parcel that no record came to name.
import type { Connection } from "../redis/connection.js";
import type { Partition } from "./partition.js";
import type { Step } from "./step.js";

export function sendParcels(connection: Connection, partition: Partition, batch: readonly { step: Step }[]): void {
  const values: (string | Buffer)[] = [];
  const members: string[] = [];
  for (const { step } of batch) {
    if (step.parcel === undefined) continue;
    values.push(step.parcel.name, step.parcel.value);
    members.push(step.parcel.name + step.key);
  }
  if (members.length === 0) return;
  connection.callPipelined("HSET", [partition.key("parcels"), ...values]).catch(() => {});
  connection.callPipelined("SADD", [partition.key("loose"), ...members]).catch(() => {});
}
