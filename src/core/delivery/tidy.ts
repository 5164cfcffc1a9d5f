// Names can be made per user or per day, and then nothing ever comes back to them. So every guard that takes from a
// queue also walks slowly through all of them.
import type { Engine } from "../engine/engine.js";
import type { Session } from "../session.js";
import { register, scanQueues } from "./overview.js";
import { TIDY } from "./programs.js";
import type { DeliveryQueue } from "./queue.js";

const INTERVAL = 60_000;
const QUEUES_PER_TURN = 2000;
const DAY = 86_400_000;
export const AGES: Record<"abandonAfter" | "forgetAfter", number> = { abandonAfter: DAY, forgetAfter: 7 * DAY };

const tidied = new WeakSet<Engine>();

export function keepTidy(session: Session): void {
  const { engine } = session;
  if (tidied.has(engine)) return;
  engine.stopOnClose(async () => clearInterval(timer));
  tidied.add(engine);
  let walk: AsyncGenerator<DeliveryQueue[]> | undefined;

  async function turn(): Promise<void> {
    walk ??= scanQueues(session);
    for (let count = 0; count < QUEUES_PER_TURN && !engine.isClosing; ) {
      const page = await walk.next();
      if (page.done) {
        walk = undefined;
        return;
      }
      count += page.value.length;
      await Promise.allSettled(page.value.map(tidy));
    }
  }

  // After a fault, the next walk makes up for this one.
  const timer = setInterval(() => turn().catch(() => {}), INTERVAL).unref();
}

async function tidy(queue: DeliveryQueue): Promise<void> {
  const isForgotten = async (): Promise<boolean> =>
    (await queue.run(TIDY, { key: queue.id, params: queue.params("tidy", AGES) })).outcome === "forgotten";
  if (!(await isForgotten()) || queue.partition.isAudited) return;
  // With shards this is a second operation, and a consumer may have started since the first.
  await register(queue, false);
  if (!(await isForgotten())) await register(queue);
}
