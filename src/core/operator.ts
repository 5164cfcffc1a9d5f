// A person names a key without saying which feature uses it, so these look in all of them.
import type { Guard } from "./guard.js";
import { type Key, keyText } from "./key.js";
import type { RUN_STATUSES } from "./lease/reset.js";
import type { LeaseView, ResetOutcome } from "./lease/types.js";
import type { LockState } from "./lock/types.js";
import type { OnceState } from "./once/types.js";
import type { ScheduleState } from "./schedule/types.js";

export const KEY_KINDS = ["once", "lock", "schedule"] as const;
type Kind = (typeof KEY_KINDS)[number];
export type RunStatus = (typeof RUN_STATUSES)[number];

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

/** What a reset can act on. */
export interface KeyRun {
  kind: Kind;
  status: RunStatus;
  fence: number;
}

export interface ResetKeyOptions {
  kind?: Kind;
  /** Only the run with this fence. */
  fence?: number;
  /** Only a run with this status. A finished one is reset only if this is "done". */
  status?: RunStatus;
  /** Also a run that is still going, whatever its fence. */
  force?: boolean;
  /** Record a once key as finished. */
  done?: boolean;
}

export interface ResetKeyOutcome {
  /** "running": it needs `fence` or `force`. "ambiguous": several features use the key, so it needs `kind`. */
  status: ResetOutcome["status"] | "running" | "ambiguous";
  /** After a refusal, what the key has now, for the person to decide on. */
  runs: KeyRun[];
}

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

/** Leaves out a schedule that is idle, which is the only use without a fence. */
export function runsOf(state: KeyState): KeyRun[] {
  return usesOf(state).flatMap(({ kind, status, fence }) =>
    fence === undefined ? [] : { kind, status: status as RunStatus, fence },
  );
}

export async function resetKey(guard: Guard, key: Key, options: ResetKeyOptions): Promise<ResetKeyOutcome> {
  const { kind, fence, status, force, done } = options;
  const look = async (): Promise<KeyRun[]> =>
    runsOf(await inspectKey(guard, key)).filter((run) => (kind ?? run.kind) === run.kind);
  const runs = await look();
  if (runs.length === 0) return { status: "absent", runs };
  const chosen = runs.filter((run) => (fence ?? run.fence) === run.fence && (status ?? run.status) === run.status);
  if (chosen.length === 0) return { status: "changed", runs };
  if (new Set(chosen.map((run) => run.kind)).size > 1) return { status: "ambiguous", runs: chosen };
  // The crashed run that the operator has in mind may have been taken over since they looked.
  if (fence === undefined && !force && chosen.some((run) => run.status === "running")) {
    return { status: "running", runs: chosen };
  }

  const outcomes = await Promise.all(
    // The look above is not the person's, so it cannot vouch that they saw the work done.
    chosen.map((run) => resetRun(guard, key, { ...run, status: run.status === "done" ? status : run.status, done })),
  );
  const statuses = outcomes.map((outcome) => outcome.status);
  if (statuses.includes("changed")) return { status: "changed", runs: await look() };
  return { status: statuses.includes("reset") ? "reset" : "absent", runs: [] };
}

function resetRun(
  guard: Guard,
  key: Key,
  { kind, fence, status, done }: ResetKeyOptions & { fence: number },
): Promise<ResetOutcome> {
  if (kind === "once") return guard.once.reset(key, { fence, status, to: done ? "done" : "free" });
  const seen = { fence, status: status as LeaseView["status"] };
  return kind === "lock" ? guard.lock.reset(key, seen) : guard.schedule.reset(scheduleName(key), seen);
}

/** A schedule's name is plain text, even where it looks like an array key. */
function scheduleName(key: Key): string {
  return typeof key === "string" ? key : keyText(key);
}

function scheduleUse({ name: _, run, ...schedule }: ScheduleState): KeyUse {
  return { kind: "schedule", ...schedule, ...run };
}
