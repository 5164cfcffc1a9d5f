import type { Duration } from "../duration.js";
import type {
  LeaseView,
  Renewed,
  RenewOptions,
  ResetOptions,
  ResetOutcome,
  TransferableContext,
} from "../lease/types.js";

/** What a schedule's work is given. */
export interface TickContext extends TransferableContext {
  /** When this run was due, on Redis's clock. For a run that an operator asked for, the time of the request. */
  readonly tick: Date;
}

export type ScheduleWork = (context: TickContext) => unknown;

/** Give `every` or `cron`. */
export interface ScheduleOptions {
  /** From "100ms" up. Ticks fall on its multiples in Unix time, plus a fixed offset under 5 s that depends on the name. */
  every?: Duration;
  /** Five fields, or six with seconds first. */
  cron?: string;
  /** The IANA zone that `cron` is read in. Default "UTC", so that all machines agree. */
  timezone?: string;
  /** How long a crashed run blocks the schedule. Renewed while the work runs. Default "30s". */
  lease?: Duration;
  /** A tick during a run: drop it ("skip", the default), or keep the newest to run next ("queue"). */
  overlap?: "skip" | "queue";
  /** Ticks that passed during downtime: drop them ("skip", the default), or run the last of them ("latest"). */
  missed?: "skip" | "latest";
  /** After a crash: go on with the next tick ("retry", the default), or hold the schedule for a person. */
  onCrash?: "retry" | "hold";
}

export interface ScheduleJob {
  readonly name: string;
  /**
   * Takes no more ticks in this process, and resolves when its run has ended. Inside that run, it waits a second at
   * most.
   */
  stop(): Promise<void>;
}

export interface ScheduleRun extends LeaseView {
  tick: string;
}

export interface FinishedRun {
  /** "reset": an operator ended it. */
  outcome: "completed" | "failed" | "crashed" | "reset";
  tick: string;
  fence: number;
  attempt: number;
  startedAt: string;
  finishedAt: string;
  who?: string;
  link?: string;
}

export interface ScheduleState {
  name: string;
  /** "crashed": the owner's lease ran out, and the next tick will run. "held": waiting for a person. */
  status: "idle" | "running" | "crashed" | "held";
  paused: boolean;
  every?: Duration;
  cron?: string;
  timezone?: string;
  /** Absent while paused. It lies in the past when no process runs the schedule. */
  nextTick?: string;
  /** A queued tick, or a request to run now, that starts as soon as the schedule is free. */
  queuedTick?: string;
  /** How many ticks were dropped because a run was going or held. */
  skipped: number;
  /** When a process last attended to it, to within half a minute. */
  seenAt: string;
  /** Present unless idle. */
  run?: ScheduleRun;
  lastRun?: FinishedRun;
}

/** "absent": no schedule has this name. */
export interface ScheduleOutcome<Status extends string> {
  status: Status | "absent";
}

export interface Schedule {
  /** Runs `work` on each tick, in one of the processes that make this call. If it throws, `onWarning` is told. */
  (name: string, options: ScheduleOptions, work: ScheduleWork): Promise<ScheduleJob>;

  /** For a run that was handed over. This and the next two reject with LEASE_LOST if the token is not the owner's. */
  renew(name: string, token: string, options?: RenewOptions): Promise<Renewed>;
  complete(name: string, token: string): Promise<{ status: "completed" }>;
  /** Ends the run as failed, or with `hold` keeps the schedule for a person. */
  release(name: string, token: string, options?: { hold?: boolean }): Promise<{ status: "released" | "held" }>;

  inspect(name: string): Promise<ScheduleState | { name: string; status: "absent" }>;
  /** Every schedule of the namespace, in no order. */
  list(): AsyncGenerator<ScheduleState>;
  /** Ends the run that has this fence and status. */
  reset(name: string, options: ResetOptions): Promise<ResetOutcome>;
  /** Drops ticks in every process until `resume`. A run that is going is left to finish. */
  pause(name: string): Promise<ScheduleOutcome<"paused">>;
  resume(name: string): Promise<ScheduleOutcome<"resumed">>;
  /** Asks for one extra run, even while paused. "queued": it waits for the present run to end or be reset. */
  runNow(name: string): Promise<ScheduleOutcome<"requested" | "queued">>;
  /**
   * Forgets a schedule, unless it is running or held. A process that still runs it creates it again, unpaused. Give the
   * `seenAt` that you saw to get "changed" instead, if a process has attended to it since.
   */
  remove(
    name: string,
    options?: { seenAt?: string },
  ): Promise<ScheduleOutcome<"removed" | "running" | "held" | "changed">>;
}
