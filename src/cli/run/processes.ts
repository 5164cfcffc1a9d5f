import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

interface Process {
  pid: number;
  parent: number;
  group: number;
  /** Whether the environment it started with contains the text. */
  inherited(text: string): boolean;
}

/** The machine's living processes. Those that have ended but were not yet reaped are left out. */
export function listProcesses(): Process[] {
  return process.platform === "linux" ? fromProc() : fromPs();
}

function fromProc(): Process[] {
  return readdirSync("/proc").flatMap((name) => {
    if (!/^\d+$/.test(name)) return [];
    // "pid (name) state parent group ...", where the name may hold spaces and brackets.
    const stat = readProc(name, "stat");
    const [state, parent, group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ", 3);
    if (!state || state === "Z") return [];
    const inherited = (text: string): boolean => readProc(name, "environ").includes(text);
    return { pid: Number(name), parent: Number(parent), group: Number(group), inherited };
  });
}

function readProc(pid: string, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    // It has ended, or is another user's.
    return "";
  }
}

function fromPs(): Process[] {
  const table = execFileSync("/bin/ps", ["-axwwE", "-o", "pid=,ppid=,pgid=,state=,command="], { maxBuffer: 2 ** 28 });
  return Array.from(String(table).matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z ](.*)$/gm), ([, pid, parent, group, rest]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    inherited: (text) => rest?.includes(text) ?? false,
  }));
}
