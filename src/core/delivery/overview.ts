import { scanPartitions } from "../engine/scan.js";
import { splitField } from "../key.js";
import type { Session } from "../session.js";
import { INSPECT } from "./programs.js";
import { DeliveryQueue } from "./queue.js";
import type { QueueKind, QueueStatus } from "./types.js";

/** Every consumed list, gather and route of the namespace, by kind and name. */
export async function listQueues(session: Session): Promise<QueueStatus[]> {
  const queues = new Map<string, DeliveryQueue>();
  for await (const page of scanQueues(session)) for (const queue of page) queues.set(queue.id, queue);
  const sorted = [...queues.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
  return Promise.all(sorted.map(async (queue) => ({ kind: queue.kind, name: queue.name, ...(await queue.depth()) })));
}

/** A queue can come up twice. */
export async function* scanQueues(session: Session): AsyncGenerator<DeliveryQueue[]> {
  for await (const page of scanPartitions(session, INSPECT, { action: "delivery.scan" })) {
    yield page.map((id) => new DeliveryQueue(session, ...(splitField(String(id)) as [QueueKind, string])));
  }
}

/** Lists a queue that lies beside a user's key, as where Redis has shards. Any other is listed by its own operations. */
export async function register(queue: DeliveryQueue, isListed = true): Promise<void> {
  await queue.open();
  if (queue.partition.isAudited) return;
  await queue.engine.run(INSPECT, { key: queue.id, params: queue.params("register", { isListed }) });
}
