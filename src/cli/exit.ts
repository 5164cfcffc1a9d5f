import { CommanderError } from "commander";
import { type ErrorCode, messageOf, OnceguardError } from "../core/index.js";
import { advisedMessage } from "../local-redis/index.js";
import { notice, OutputRefused } from "./output.js";
import { CommandFailed } from "./run/failure.js";

/** 69 and 75 are EX_UNAVAILABLE and EX_TEMPFAIL of sysexits.h. */
export const EXIT = { failed: 1, wrongCall: 2, unavailable: 69, tryLater: 75 } as const;

const BY_CODE: Partial<Record<ErrorCode, number>> = {
  INVALID_ARGUMENT: EXIT.wrongCall,
  INVALID_ADDRESS: EXIT.wrongCall,
  LIMIT_EXCEEDED: EXIT.wrongCall,
  REDIS_UNAVAILABLE: EXIT.unavailable,
  TIMEOUT: EXIT.unavailable,
  AUTH_FAILED: EXIT.unavailable,
  TLS_FAILED: EXIT.unavailable,
  PERMISSION_DENIED: EXIT.unavailable,
  OUT_OF_MEMORY: EXIT.unavailable,
  REDIS_ERROR: EXIT.unavailable,
  EVICTION_UNSAFE: EXIT.unavailable,
  NOT_REPLICATED: EXIT.unavailable,
  UNSUPPORTED_FORMAT: EXIT.unavailable,
  NOT_RECORDED: EXIT.unavailable,
  RESTORING: EXIT.unavailable,
  LEASE_LOST: EXIT.tryLater,
  BACKLOG_FULL: EXIT.tryLater,
};

/** Reports what a command threw, and sets the exit status. */
export function exitWith(error: unknown): void {
  if (error instanceof CommanderError) {
    // Commander has printed its own message.
    process.exitCode = error.exitCode === 0 ? 0 : EXIT.wrongCall;
  } else if (error instanceof CommandFailed) {
    if (!error.started) notice(error.message);
    process.exitCode = error.status;
    // A shell abandons its loop or script on Ctrl-C only if the child itself died of the signal.
    if (error.signal === "SIGINT") process.removeAllListeners("SIGINT").kill(process.pid, "SIGINT");
  } else if (!(error instanceof OutputRefused && error.isReaderGone)) {
    notice(inFlagTerms(error instanceof OnceguardError ? advisedMessage(error) : messageOf(error)));
    process.exitCode = (error instanceof OnceguardError && BY_CODE[error.code]) || EXIT.failed;
  }
}

/** Commander quotes the word that it cannot place, which may be an address or the value of a misspelt flag. */
export function withoutLogins(message: string): string {
  return message.replace(/'(?:(--?[\w-]+=).*|[^'\s]*(?::\/\/|password=).*)'/is, (_, flag = "") => `'${flag}…'`);
}

/** The core names an option as the library spells it: `allowEviction` is --allow-eviction here. */
function inFlagTerms(message: string): string {
  return message.replace(
    /`([a-z]+(?:[A-Z][a-z]+)+)`/g,
    (_, name: string) => `--${name.replace(/[A-Z]/g, "-$&").toLowerCase()}`,
  );
}
