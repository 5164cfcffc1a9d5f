// Invariant: once the lease can no longer be trusted, no process of the command is left. When runCommand settles
// otherwise, only daemons are.
import type { ChildProcess } from "node:child_process";
import { randomBytes } from "node:crypto";
import { OnceguardError, type WorkContext } from "../../core/index.js";
import { Background } from "./background.js";
import { type CommandFailed, cannotRun, endedBy, exitedWith } from "./failure.js";
import { Family, machineClock } from "./family.js";
import { forwardSignals, hasTerminal, STOPPING } from "./signals.js";
import { startCommand } from "./start.js";
import { startWatchdog } from "./watchdog.js";

/** The most time a process gets between SIGTERM and SIGKILL. */
const MAX_GRACE_MS = 5000;

interface RunOptions {
  /** The value of ONCEGUARD_KEY. */
  key: string;
  /** More variables for the command. */
  env?: Record<string, string>;
  /** Neither wait for nor end what the command started in the background, once it has ended by itself. */
  leaveBackground?: boolean;
}

/**
 * Runs a command on our own streams under a lease, passing signals on to it. Rejects with CommandFailed, or with
 * LEASE_LOST if it had to be stopped.
 */
export async function runCommand(argv: readonly Buffer[], lease: WorkContext, options: RunOptions): Promise<void> {
  const family = new Family(randomBytes(8).toString("hex"));
  let killAt = 0;
  let grace = 0;
  const endOfGrace = (): number => Math.min(machineClock() + grace, killAt);
  let stopped: Promise<void> | undefined;
  const stop = (): void => {
    stopped ??= family.end(endOfGrace());
  };
  // An unwatched command could outlive its lease.
  const watchdog = startWatchdog(family, stop);
  lease.onTrust((milliseconds) => {
    killAt = machineClock() + milliseconds;
    grace = Math.min(MAX_GRACE_MS, milliseconds / 5);
    watchdog.tell({ killAt, grace });
  });

  // A group of its own needs a session of its own, which would cost the command its terminal.
  const onTerminal = hasTerminal();
  let child: ChildProcess;
  let background: Background | undefined;
  let failure: CommandFailed | undefined;
  let request: NodeJS.Signals | undefined;
  const noteRequest = (signal: NodeJS.Signals): void => {
    request = signal;
  };
  const stopForwarding = forwardSignals(() => child, onTerminal);
  for (const signal of STOPPING) process.on(signal, noteRequest);
  lease.signal.addEventListener("abort", stop);
  try {
    lease.signal.throwIfAborted();
    const env = variables(lease, options, family);
    const started = startCommand(argv, { env, detached: !onTerminal, withPipe: !options.leaveBackground });
    child = started.child;
    background = started.pipe && new Background(family, started.pipe);
    family.traits = { leader: child.pid, pipe: started.pipeName };
    watchdog.tell(family.traits);
    failure = await outcomeOf(child, String(argv[0]));
    family.traits.hasExited = true;
    watchdog.tell(family.traits);

    if (background) {
      // A command that failed, or was asked to end, has probably not cleaned up. Its log writers still get time to
      // finish. SIGHUP is not counted, since it asks many programs only to reload.
      const earlier = request === "SIGHUP" ? undefined : request;
      const giveUpAt = failure || earlier ? machineClock() + grace : Number.POSITIVE_INFINITY;
      request = undefined;
      const hasEnded = await background.wait(() => (request || stopped ? 0 : giveUpAt));
      if (!hasEnded && !stopped) await background.end(endOfGrace());
      // Work that was cut short is not done, whatever the command said.
      const cutBy = request ?? (hasEnded ? undefined : earlier);
      if (cutBy) failure ??= endedBy(cutBy);
    }
  } finally {
    lease.signal.removeEventListener("abort", stop);
    await stopped;
    if (await watchdog.dismiss()) stop();
    await stopped;
    background?.close();
    for (const signal of STOPPING) process.off(signal, noteRequest);
    stopForwarding();
  }
  // A command that was told to end may well exit with 0, but has not done its work.
  if (stopped)
    throw new OnceguardError("LEASE_LOST", "The command was stopped, because its lease was lost.", {
      outcomeUnknown: true,
    });
  if (failure) throw failure;
}

function variables(lease: WorkContext, { key, env }: RunOptions, family: Family): Record<string, string> {
  return {
    ...env,
    ONCEGUARD_KEY: key,
    ONCEGUARD_FENCE: String(lease.fence),
    ONCEGUARD_ATTEMPT: String(lease.attempt),
    [family.variable]: "1",
  };
}

function outcomeOf(child: ChildProcess, program: string): Promise<CommandFailed | undefined> {
  return new Promise((resolve) => {
    child.on("error", ({ code }: NodeJS.ErrnoException) => {
      // Once it is running, an error is only a signal that could not be passed on.
      if (!child.pid) resolve(cannotRun(program, code));
    });
    child.on("exit", (status, signal) => resolve(signal ? endedBy(signal) : status ? exitedWith(status) : undefined));
  });
}
