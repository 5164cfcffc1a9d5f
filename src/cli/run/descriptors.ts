import type { IOType } from "node:child_process";
import { descriptors } from "../caller.js";

/** Clear of the numbers that scripts use: 3 to 9, and those from 10 that shells take for themselves. */
const FIRST_FOR_PIPE = 19;

interface Plan {
  stdio: (IOType | number)[];
  /** What the shell must do to have the standard streams as our caller left them. */
  redirections: string[];
  /** The pipe that the command keeps. */
  pipeAt?: number;
  /** A pipe at which the shell can wait for us, if a number is left for it. */
  pauseAt?: number;
}

/** How the shell that starts a command gets each of our caller's descriptors. */
export function planDescriptors(withPipe: boolean): Plan {
  const places = new Map<number, IOType | number>(descriptors.map((fd) => [fd, fd]));
  // A shell can name no higher ones.
  const spare = [3, 4, 5, 6, 7, 8, 9].filter((fd) => !places.has(fd));

  let pipeAt: number | undefined;
  const pauseAt = withPipe ? spare.pop() : undefined;
  if (withPipe) for (pipeAt = FIRST_FOR_PIPE; places.has(pipeAt); ) pipeAt++;
  for (const fd of [pipeAt, pauseAt]) if (fd) places.set(fd, "pipe");

  // Node clears O_NONBLOCK on what it gives a child as 0, 1 or 2, so those travel under spare numbers.
  const redirections = [0, 1, 2].map((fd) => {
    if (!places.has(fd)) return `${fd}>&-`;
    const via = spare.pop();
    if (via === undefined) return "";
    places.set(via, fd).delete(fd);
    return `${fd}>&${via} ${via}>&-`;
  });
  const length = Math.max(2, ...places.keys()) + 1;
  return { stdio: Array.from({ length }, (_, fd) => places.get(fd) ?? "ignore"), redirections, pipeAt, pauseAt };
}
