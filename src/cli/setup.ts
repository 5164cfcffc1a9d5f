// Keeps Node from changing what our caller set up. main.ts imports it first, since other modules touch the streams.
import { closeSync, writeFileSync } from "node:fs";
import { Writable } from "node:stream";
import { isatty } from "node:tty";
import { isIgnored } from "./caller.js";

// A signal with a listener no longer ends or stops the process.
for (const signal of ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR2", "SIGALRM", "SIGTSTP"] as const) {
  if (isIgnored(signal)) process.on(signal, () => {});
}
// Unheard, this one has Node open a debugger's port, which every user of the machine can reach.
process.on("SIGUSR1", () => {});

const ownWords = process.argv.slice(0, Math.max(process.argv.indexOf("--"), 0));
if (ownWords.some((word) => ["once", "lock", "schedule"].includes(word))) shareStreams();

/** A guarded command uses the same open files as we do, so a change to their modes is a change to its own. */
function shareStreams(): void {
  for (const [name, fd] of Object.entries({ stdout: 1, stderr: 2 })) {
    // Node's own stream makes a pipe non-blocking, and the command's writes then fail whenever it is full.
    if (!isatty(fd)) Object.defineProperty(process, name, { value: plainStream(fd) });
  }
  // At exit Node puts a terminal back as it found it, undoing `stty` and upsetting a pager further down the pipe.
  process.on("exit", () => {
    for (const fd of [0, 1, 2]) if (isatty(fd)) closeSync(fd);
  });
}

function plainStream(fd: number): Writable {
  const stream = new Writable({
    write(chunk, _, done) {
      try {
        writeFileSync(fd, chunk);
      } catch (error) {
        return done(error as Error);
      }
      done();
    },
  });
  return Object.assign(stream, { fd });
}
