// Holds pushes to the list's share of memory. A push is plain commands, which a user with few permissions may send, so
// the share is looked at only once for each megabyte, and never where that is not allowed.
import { outOfShare } from "../delivery/add.js";
import type { DeliveryQueue } from "../delivery/queue.js";
import type { Engine } from "../engine/engine.js";

const LOOK_EVERY = 1024 * 1024;
const VALUE_OVERHEAD = 8;

interface Pushes {
  /** What may still be pushed without a look. */
  unchecked: number;
  /** The latest push that had to wait for one. Later pushes wait for it, and so keep their order. */
  waiting?: Promise<unknown> | undefined;
}

const pushesByEngine = new WeakMap<Engine, Pushes>();

/** Calls `push`, unless the list has no room for these values. */
export function withinShare<T>(queue: DeliveryQueue, values: readonly unknown[], push: () => Promise<T>): Promise<T> {
  const pushes = pushesByEngine.get(queue.engine) ?? { unchecked: LOOK_EVERY };
  pushesByEngine.set(queue.engine, pushes);
  let size = 0;
  for (const value of Array.isArray(values) ? values : []) size += (value?.length ?? 0) + VALUE_OVERHEAD;
  pushes.unchecked -= size;
  if (pushes.unchecked >= 0 && pushes.waiting === undefined) return push();

  const room = pushes.unchecked >= 0 ? Number.POSITIVE_INFINITY : roomOf(queue);
  pushes.unchecked = Math.max(pushes.unchecked, 0) || LOOK_EVERY;
  const turn = Promise.resolve(pushes.waiting).then(() => room);
  pushes.waiting = turn;
  return turn.then((bytes) => {
    if (pushes.waiting === turn) pushes.waiting = undefined;
    if (size <= bytes) return push();
    pushes.unchecked = -1;
    throw outOfShare(queue);
  });
}

async function roomOf(queue: DeliveryQueue): Promise<number> {
  try {
    if (await queue.engine.isInUse()) return (await queue.memory()).room;
  } catch {
    // The push itself meets the same fault, or does not need that permission.
  }
  return Number.POSITIVE_INFINITY;
}
