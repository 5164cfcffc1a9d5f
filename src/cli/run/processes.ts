import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { basename } from "node:path";

export interface Process {
  pid: number;
  name: string;
  parent: number;
  group: number;
  /** Whether the environment it started with contains the text. */
  inherited(text: string): boolean;
  /** Whether it has the pipe open that `pipeOf` named. */
  keeps(pipe: string): boolean;
}

/**
 * The machine's living processes, with this one among them. Those that have ended but were not yet reaped are left
 * out, and on Linux so are those older than this one.
 */
export function listProcesses(): Process[] {
  return process.platform === "linux" ? fromProc() : fromPs();
}

/** The name of a pipe from Node, which is a socket, is the same in all processes that share it. Only Linux tells. */
export function pipeOf(pid: string, descriptor: string): string | undefined {
  const name = unlessGone(() => readlinkSync(`/proc/${pid}/fd/${descriptor}`));
  return name?.startsWith("socket:") ? name : undefined;
}

function fromProc(): Process[] {
  const ourStart = statOf("self")?.startedAt ?? 0;
  return readdirSync("/proc").flatMap((pid) => {
    const stat = /^\d+$/.test(pid) ? statOf(pid) : undefined;
    if (!stat || stat.state === "Z" || stat.startedAt < ourStart) return [];
    const inherited = (text: string): boolean => readProc(pid, "environ").includes(text);
    const keeps = (pipe: string): boolean =>
      unlessGone(() => readdirSync(`/proc/${pid}/fd`))?.some((each) => pipeOf(pid, each) === pipe) ?? false;
    return { ...stat, pid: Number(pid), inherited, keeps };
  });
}

type Stat = Pick<Process, "name" | "parent" | "group"> & { state?: string; startedAt: number };

function statOf(pid: string): Stat | undefined {
  // "pid (name) state parent group ...", where the name may hold spaces and brackets.
  const [, name, rest] = /\((.*)\) (.*)/s.exec(readProc(pid, "stat")) ?? [];
  if (name === undefined || rest === undefined) return undefined;
  const fields = rest.split(" ", 20);
  return { name, state: fields[0], parent: Number(fields[1]), group: Number(fields[2]), startedAt: Number(fields[19]) };
}

function readProc(pid: string, file: string): string {
  return unlessGone(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";
}

function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    // The process has ended, or is another user's.
    return undefined;
  }
}

function fromPs(): Process[] {
  const table = execFileSync("/bin/ps", ["-axwwE", "-o", "pid=,ppid=,pgid=,state=,command="], { maxBuffer: 2 ** 28 });
  const rows = String(table).matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z ]\S* +(\S*)(.*)$/gm);
  return Array.from(rows, ([, pid, parent, group, program = "", rest = ""]) => ({
    pid: Number(pid),
    name: basename(program),
    parent: Number(parent),
    group: Number(group),
    inherited: (text) => rest.includes(text),
    keeps: () => false,
  }));
}
