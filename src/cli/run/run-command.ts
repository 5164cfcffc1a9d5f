// Invariant: when runCommand settles, or the lease can no longer be trusted, no process of the command is left.
import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import { OnceguardError, type WorkContext } from "../../core/index.js";
import { Family, machineClock } from "./family.js";
import { forwardSignals, hasTerminal } from "./signals.js";
import { startWatchdog } from "./watchdog.js";

/** The most time a process gets between SIGTERM and SIGKILL. */
const MAX_GRACE_MS = 5000;

interface RunOptions {
  /** The value of ONCEGUARD_KEY. */
  key: string;
  /** More variables for the command. */
  env?: Record<string, string>;
  /** Leave alone what the command started in the background, once it has ended by itself. */
  leaveBackground?: boolean;
}

/** A command that could not start or did not exit with 0. Thrown from the work, it makes the run a failed one. */
export class CommandFailed extends Error {
  constructor(
    message: string,
    /** As a shell would report it: 128 plus the number of a signal, 127 for not found, 126 for not runnable. */
    readonly status: number,
    /** Whether it got to run, and so could speak for itself. */
    readonly started: boolean = true,
    readonly signal?: NodeJS.Signals,
  ) {
    super(message);
  }

  /** A command that died of a signal stopped at an unknown point, which `onCrash` treats as a crash. */
  get outcomeUnknown(): boolean {
    return this.signal !== undefined;
  }
}

/**
 * Runs a command on our own streams under a lease, passing signals on to it. Rejects with CommandFailed, or with
 * LEASE_LOST if it had to be stopped.
 */
export async function runCommand(argv: readonly string[], lease: WorkContext, options: RunOptions): Promise<void> {
  const [program = "", ...args] = argv;
  const family = new Family(randomBytes(8).toString("hex"));
  let stopped = false;
  const stop = (): void => {
    stopped = true;
    family.kill();
  };
  // An unwatched command could outlive its lease.
  const watchdog = startWatchdog(family, stop);
  let killAt = 0;
  let grace = 0;
  lease.onTrust((milliseconds) => {
    killAt = machineClock() + milliseconds;
    grace = Math.min(MAX_GRACE_MS, milliseconds / 5);
    watchdog.tell({ killAt, grace });
  });

  // A group of its own needs a session of its own, which would cost the command its terminal.
  const onTerminal = hasTerminal();
  let child: ChildProcess;
  let failure: CommandFailed | undefined;
  const stopForwarding = forwardSignals(() => child, onTerminal);
  lease.signal.addEventListener("abort", stop);
  try {
    lease.signal.throwIfAborted();
    child = start(program, args, { stdio: "inherit", detached: !onTerminal, env: environment(lease, options, family) });
    family.leader = child.pid;
    if (child.pid) watchdog.tell({ leader: child.pid });
    failure = await outcomeOf(child, program);
    const graceEnds = machineClock() + grace;
    if (!options.leaveBackground) await family.end(() => Math.min(graceEnds, killAt));
  } finally {
    lease.signal.removeEventListener("abort", stop);
    if (await watchdog.dismiss()) stop();
    stopForwarding();
  }
  // A command that was told to end may well exit with 0, but has not done its work.
  if (stopped)
    throw new OnceguardError("LEASE_LOST", "The command was stopped, because its lease was lost.", {
      outcomeUnknown: true,
    });
  if (failure) throw failure;
}

/** Node throws some failures to start, and emits the others. */
function start(program: string, args: string[], options: SpawnOptions): ChildProcess {
  try {
    return spawn(program, args, options);
  } catch (error) {
    throw notStarted(program, error as NodeJS.ErrnoException);
  }
}

function notStarted(program: string, { code }: NodeJS.ErrnoException): CommandFailed {
  if (code !== "ENOENT") return new CommandFailed(`${program}: cannot be run (${code})`, 126, false);
  const why =
    program.includes("/") && existsSync(program)
      ? "the interpreter on its #! line was not found. Does the file have Windows line ends?"
      : `command not found${program.includes(" ") ? ". No shell is involved: for a line of shell, write sh -c '...'" : ""}`;
  return new CommandFailed(`${program}: ${why}`, 127, false);
}

function environment(lease: WorkContext, { key, env }: RunOptions, family: Family): NodeJS.ProcessEnv {
  return {
    ...process.env,
    ...env,
    ONCEGUARD_KEY: key,
    ONCEGUARD_FENCE: String(lease.fence),
    ONCEGUARD_ATTEMPT: String(lease.attempt),
    [family.variable]: "1",
  };
}

function outcomeOf(child: ChildProcess, program: string): Promise<CommandFailed | undefined> {
  return new Promise((resolve) => {
    child.on("error", (error) => {
      // Once it is running, an error is only a signal that could not be passed on.
      if (!child.pid) resolve(notStarted(program, error));
    });
    child.on("exit", (status, signal) => {
      if (signal) resolve(new CommandFailed(`Ended by ${signal}`, 128 + constants.signals[signal], true, signal));
      else resolve(status ? new CommandFailed(`Exit status ${status}`, status) : undefined);
    });
  });
}
