// A person names a key without saying which feature uses it, so these look in all of them.
import type { Guard } from "./guard.js";
import { type Key, keyText } from "./key.js";
import type { ResetOutcome } from "./lease/types.js";
import type { LockState } from "./lock/types.js";
import type { OnceState } from "./once/types.js";
import type { ScheduleState } from "./schedule/types.js";

export const KEY_KINDS = ["once", "lock", "schedule"] as const;
type Kind = (typeof KEY_KINDS)[number];

export interface KeyState {
  once: OnceState;
  lock: LockState;
  schedule: ScheduleState | { status: "absent" };
}

/** One run, holder or schedule. It also carries whatever else its feature reports. */
interface KeyUse {
  kind: Kind;
  status: string;
  fence?: number;
}

export interface ResetKeyOptions {
  kind?: Kind;
  /** Only the run with this fence. */
  fence?: number;
  /** Also a run that is still going, whatever its fence. */
  force?: boolean;
  /** Record a once key as finished. */
  done?: boolean;
}

/** "running": it needs `fence` or `force`. "ambiguous": several features use the key, so it needs `kind`. */
type ResetKeyStatus = ResetOutcome["status"] | "running" | "ambiguous";

export async function inspectKey(guard: Guard, key: Key): Promise<KeyState> {
  // A bad key throws here, before there are promises that nobody would wait for.
  const name = scheduleName(key);
  const [once, lock, schedule] = await Promise.all([
    guard.once.inspect(key),
    guard.lock.inspect(key),
    guard.schedule.inspect(name),
  ]);
  return { once, lock, schedule };
}

export function usesOf({ once, lock, schedule }: KeyState): KeyUse[] {
  return [
    ...(once.status === "free" ? [] : [{ kind: "once" as const, ...once }]),
    ...lock.holders.map((holder) => ({ kind: "lock" as const, ...holder, waiting: lock.waiting })),
    ...(schedule.status === "absent" ? [] : [scheduleUse(schedule)]),
  ];
}

export async function resetKey(guard: Guard, key: Key, options: ResetKeyOptions): Promise<ResetKeyStatus> {
  const { kind, fence, force, done } = options;
  const found = usesOf(await inspectKey(guard, key)).flatMap((use) =>
    use.fence !== undefined && (kind ?? use.kind) === use.kind ? { ...use, fence: use.fence } : [],
  );
  if (found.length === 0) return "absent";
  const chosen = found.filter((use) => (fence ?? use.fence) === use.fence);
  if (chosen.length === 0) return "changed";
  if (new Set(chosen.map((use) => use.kind)).size > 1) return "ambiguous";
  // The crashed run that the operator has in mind may have been taken over since they looked.
  if (fence === undefined && !force && chosen.some(({ status }) => status === "running")) return "running";

  const outcomes = await Promise.all(
    chosen.map(({ kind, fence }) => {
      if (kind === "once") return guard.once.reset(key, { fence, to: done ? "done" : "free" });
      return kind === "lock" ? guard.lock.reset(key, { fence }) : guard.schedule.reset(scheduleName(key), { fence });
    }),
  );
  const statuses = outcomes.map(({ status }) => status);
  return statuses.includes("changed") ? "changed" : statuses.includes("reset") ? "reset" : "absent";
}

/** A schedule's name is plain text, even where it looks like an array key. */
function scheduleName(key: Key): string {
  return typeof key === "string" ? key : keyText(key);
}

function scheduleUse({ name: _, run, ...schedule }: ScheduleState): KeyUse {
  return { kind: "schedule", ...schedule, ...run };
}
