import type { IOType } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";

const DESCRIPTORS = "/proc/self/fd";

/**
 * The `stdio` for a process that must keep none of our caller's files, such as a pipe whose reader waits for its end.
 * Node lets inherited descriptors above 15 through and has no way to close them in a child, so `cover` takes their place.
 */
export function withoutInherited(stdio: (IOType | number)[], cover: number): (IOType | number)[] {
  const listed = existsSync(DESCRIPTORS) ? readdirSync(DESCRIPTORS) : [];
  // The listing has its own descriptor in it, which is closed by now.
  const open = new Set(listed.filter((fd) => existsSync(`${DESCRIPTORS}/${fd}`)).map(Number));
  const length = Math.max(stdio.length - 1, ...open) + 1;
  return Array.from({ length }, (_, fd) => stdio[fd] ?? (open.has(fd) ? cover : "ignore"));
}
