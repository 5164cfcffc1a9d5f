import { constants } from "node:os";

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

export function exitedWith(status: number): CommandFailed {
  return new CommandFailed(`Exit status ${status}`, status);
}

export function endedBy(signal: NodeJS.Signals): CommandFailed {
  return new CommandFailed(`Ended by ${signal}`, 128 + constants.signals[signal], true, signal);
}

export function cannotRun(program: string, code: string | undefined): CommandFailed {
  return new CommandFailed(`${program}: cannot be run (${code})`, 126, false);
}
