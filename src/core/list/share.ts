// Holds pushes to the list's share of memory. A push is plain commands, which a user with few permissions may send, so
// the share is looked at only once for each megabyte pushed to the list, and never where that is not allowed.
import { outOfShare } from "../delivery/add.js";
import type { DeliveryQueue } from "../delivery/queue.js";
import type { Engine } from "../engine/engine.js";

const LOOK_EVERY = 1024 * 1024;
const VALUE_OVERHEAD = 8;
/** Of more lists than these, the one that was first pushed to is forgotten. */
const MAX_LISTS = 10_000;

/** What a guard knows of one list's share, in bytes. */
interface Share {
  /** What the latest look found, less what was pushed since. */
  room: number;
  /** The part of that which may be pushed without another look. */
  unchecked: number;
  looks: number;
}

interface Pushes {
  shares: Map<string, Share>;
  /** The latest push that had to wait for a look. Later pushes wait for it, and so keep their order. */
  waiting?: Promise<unknown> | undefined;
}

const pushesByEngine = new WeakMap<Engine, Pushes>();

/** Calls `push`, unless the list has no room for these values. */
export function withinShare<T>(queue: DeliveryQueue, values: readonly unknown[], push: () => Promise<T>): Promise<T> {
  const pushes: Pushes = pushesByEngine.get(queue.engine) ?? { shares: new Map() };
  pushesByEngine.set(queue.engine, pushes);
  const share = shareOf(pushes, queue.name);
  let size = 0;
  for (const value of Array.isArray(values) ? values : []) size += (value?.length ?? 0) + VALUE_OVERHEAD;
  if (size <= share.unchecked && pushes.waiting === undefined && spend(share, size)) return push();

  const looksBefore = share.looks;
  const turn = Promise.resolve(pushes.waiting).then(async () => {
    // One look decides all the pushes that were waiting for it.
    if (size > share.unchecked && share.looks === looksBefore) {
      share.room = await roomOf(queue);
      share.unchecked = Math.min(share.room, size + LOOK_EVERY);
      share.looks++;
    }
    return spend(share, size);
  });
  pushes.waiting = turn;
  return turn.then((hasRoom) => {
    if (pushes.waiting === turn) pushes.waiting = undefined;
    if (hasRoom) return push();
    throw outOfShare(queue);
  });
}

function shareOf({ shares }: Pushes, list: string): Share {
  let share = shares.get(list);
  if (share === undefined) {
    if (shares.size === MAX_LISTS) shares.delete(shares.keys().next().value as string);
    share = { room: Number.POSITIVE_INFINITY, unchecked: LOOK_EVERY, looks: 0 };
    shares.set(list, share);
  }
  return share;
}

/** False if there is no room. */
function spend(share: Share, size: number): boolean {
  if (size > share.room) return false;
  share.room -= size;
  share.unchecked -= size;
  return true;
}

async function roomOf(queue: DeliveryQueue): Promise<number> {
  try {
    if (await queue.engine.isInUse()) return (await queue.memory()).room;
  } catch {
    // The push itself meets the same fault, or does not need that permission.
  }
  return Number.POSITIVE_INFINITY;
}
