import { setTimeout as sleep } from "node:timers/promises";
import { listProcesses, type Process } from "./processes.js";

const POLL_MS = 25;

/** Milliseconds on the monotonic clock that all of the machine's processes share. */
export function machineClock(): number {
  return Number(process.hrtime.bigint() / 1_000_000n);
}

/** Signals a process, or a group if `pid` is negative. One that has ended, or is not ours to signal, is passed over. */
export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {}
}

/** What the processes of a command may have in common, besides their parents and a variable. */
export interface Traits {
  /** The command's process id, which is also its group's id unless it shares a terminal with us. */
  leader?: number;
  /** Whether the command itself has exited. Its id is then given out again, once its group is empty too. */
  hasExited?: boolean;
  /** The name of a pipe that the command was given. */
  pipe?: string;
}

/**
 * A command and everything it started. A process can leave its parent, its group, its environment or its descriptors
 * behind, so any one of the four makes it a member.
 */
export class Family {
  traits: Traits = {};
  /** Members seen at the last look. They stay members when their parent ends. */
  private known = new Set<number>();

  /** `id` names the variable that the command's descendants inherit. */
  constructor(readonly id: string) {}

  /** Each run has a variable of its own, so a guarded command within a guarded command carries both. */
  get variable(): string {
    return `ONCEGUARD_RUN_${this.id}`;
  }

  /** The members that are no daemons: they keep the pipe, or are still in the group that the command ran in. */
  workers(): Process[] {
    const processes = listProcesses();
    const members = this.members(processes);
    const groups = [this.traits.leader, processes.find(({ pid }) => pid === process.pid)?.group];
    return members.filter((member) => groups.includes(member.group) || this.keepsPipe(member));
  }

  /** Asks every member, or those of `find`, to end. Kills any still there at `killAt` on the machine's clock. */
  async end(killAt: number, find: () => Process[] = () => this.members()): Promise<void> {
    let left = find();
    if (machineClock() < killAt) {
      // A stopped process acts on no signal until it is continued.
      for (const signal of ["SIGTERM", "SIGCONT"] as const) for (const { pid } of left) signalProcess(pid, signal);
    }
    while (left.length > 0 && machineClock() < killAt) {
      await sleep(Math.min(POLL_MS, killAt - machineClock()));
      left = find();
    }
    if (left.length > 0) kill(find);
  }

  private keepsPipe({ keeps }: Process): boolean {
    return this.traits.pipe !== undefined && keeps(this.traits.pipe);
  }

  private members(processes: Process[] = listProcesses()): Process[] {
    if (this.traits.hasExited && processes.some(({ pid }) => pid === this.traits.leader)) delete this.traits.leader;
    const { leader } = this.traits;
    const children = new Map<number, Process[]>();
    const found = new Set<Process>();
    for (const each of processes) {
      const { pid, parent, group, inherited } = each;
      if (!children.get(parent)?.push(each)) children.set(parent, [each]);
      const isKnown = pid === leader || group === leader || this.known.has(pid);
      if (isKnown || inherited(`${this.variable}=`) || this.keepsPipe(each)) found.add(each);
    }
    for (const { pid } of found) for (const child of children.get(pid) ?? []) found.add(child);
    this.known = new Set(Array.from(found, ({ pid }) => pid));
    return [...found];
  }
}

/** The processes are frozen first, so that none can start a child that the search would miss. */
function kill(find: () => Process[]): void {
  const frozen = new Set<number>();
  for (let count = -1; count !== frozen.size; ) {
    count = frozen.size;
    for (const { pid } of find()) {
      signalProcess(pid, "SIGSTOP");
      frozen.add(pid);
    }
  }
  for (const pid of frozen) signalProcess(pid, "SIGKILL");
}
