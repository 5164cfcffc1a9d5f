// Reads a namespace that may be in use. Each part is read before the parts that its content can move to.
import { scanQueues } from "../../delivery/overview.js";
import type { Engine } from "../../engine/engine.js";
import { Params, type Reply, type Result } from "../../engine/operation.js";
import { invalid } from "../../errors.js";
import { layoutKey } from "../../redis/keys.js";
import type { Session } from "../../session.js";
import type { Item } from "../items.js";
import { noteServers } from "../same-servers.js";
import { readPacked, readRecords } from "./hashes.js";
import { readLog } from "./log.js";
import { READ } from "./program.js";
import { readQueue } from "./queue.js";

const LOOK = { key: "backup:", params: new Params({ action: "backup.partition" }) };

export async function* readNamespace(session: Session): AsyncGenerator<Item> {
  const { engine } = session;
  const { namespace } = engine.settings;
  // Opening would create it, and a misspelt name would then give an empty backup.
  if ((await engine.read("GET", [layoutKey(namespace)])) === null) {
    throw invalid(`This Redis has no namespace "${namespace}". Check the address and the namespace's name.`);
  }
  const { partitions } = await engine.open();
  // As any operation does, this also brings each partition up to the current format.
  const states = await lookAtAll(engine);
  const expectSameServers = await noteServers(engine);
  const limits = states.map(({ detail }) => (detail as Reply[]).map(Number) as [maxAge: number, maxBytes: number]);
  const time = Math.min(...states.map(({ now }) => now));
  yield {
    type: "start",
    namespace,
    time,
    fence: highestFence(states),
    auditMaxAge: Math.max(...limits.map(([maxAge]) => maxAge)),
    auditMaxBytes: limits.reduce((sum, [, maxBytes]) => sum + maxBytes, 0),
  };

  for (const partition of partitions) {
    // A run that ends turns from a lease into a record, and one that is tried again turns back.
    yield* readPacked(engine, partition, "leases", ["once"]);
    yield* readRecords(engine, partition, time);
    yield* readPacked(engine, partition, "schedules", ["schedule"]);
    yield* readPacked(engine, partition, "leases", ["once", "lock", "schedule"]);
  }
  // After the records, since an id without its job would turn the sender's retry away as a duplicate.
  for await (const queues of scanQueues(session)) for (const queue of queues) yield* readQueue(queue);
  yield* readLog(engine);

  const fence = highestFence(await lookAtAll(engine));
  await expectSameServers();
  yield { type: "end", fence };
}

function lookAtAll(engine: Engine): Promise<Result[]> {
  return Promise.all(engine.opened.known.map((partition) => engine.run(READ, LOOK, partition)));
}

function highestFence(states: Result[]): number {
  return states.reduce((highest, { fence }) => Math.max(highest, fence), 0);
}
