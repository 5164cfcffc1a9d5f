// What `once` and `lock` have in common.
import type { Command } from "commander";
import { delayRenewalThread, type Guard, invalid, type Key, keyText, parseKey, type Work } from "../core/index.js";
import { guardedCommand } from "./arguments.js";
import { withGuard } from "./connection.js";
import { EXIT } from "./exit.js";
import { jsonLine, remark, wantsJson, write } from "./output.js";
import { CommandFailed } from "./run/failure.js";
import { runCommand } from "./run/run-command.js";
import { FORWARDED } from "./run/signals.js";

/** Why the command was not run, and the exit status that says so. */
const REFUSALS = {
  duplicate: ["has already run", 0],
  running: ["is running elsewhere", EXIT.tryLater],
  busy: ["is locked", EXIT.tryLater],
  held: ["crashed and is held until someone decides with `onceguard reset`", EXIT.tryLater],
  mismatch: ["was used before with another fingerprint", EXIT.wrongCall],
} as const;

type Outcome = { status: "ran" | keyof typeof REFUSALS };

/** Declares `NAME KEY -- COMMAND...`. `run` gets the flags that the caller adds to the result, and --lease. */
export function guardingCommand<Flags>(
  program: Command,
  name: string,
  run: (guard: Guard, key: Key, work: Work<void>, flags: Flags) => Promise<Outcome>,
): Command {
  return program
    .command(name)
    .usage("KEY [options] -- COMMAND...")
    .argument("<key>", 'any text, or a JSON array of strings such as ["order","4711"]')
    .argument("[command...]", "the program and its arguments; no shell is involved")
    .option("--lease <duration>", "how long a crashed run blocks the key; renewed while it runs (default: 30s)")
    .option("--leave-background", "do not wait for what the command leaves running when it exits")
    .action(async (text: string, _, flags: Flags & { leaveBackground?: boolean }, command: Command) => {
      const argv = guardedCommand(command);
      // Node has put U+FFFD for each byte that it could not read, so different keys would arrive as one.
      if (text.includes("\uFFFD")) throw invalid("The key is not UTF-8 text. Convert it, for example with iconv.");
      const key = parseKey(text);
      const spelling = keyText(key);
      // The exit status is set first, so that it stands even if nobody reads the output.
      const report = async (status: string, exitStatus: number): Promise<void> => {
        process.exitCode = exitStatus;
        if (!wantsJson(command)) return;
        // The command writes straight to our output, so we cannot tell whether it ended its last line.
        const lineBreak = status === "ran" || status === "failed" ? "\n" : "";
        await write(lineBreak + jsonLine({ key: spelling, status, ...(status === "failed" && { exitStatus }) }));
      };
      const work: Work<void> = (context) => {
        // From here on a signal is the command's business. It must not end us before its outcome is recorded.
        for (const signal of FORWARDED) process.on(signal, () => {});
        return runCommand(argv, context, { key: text, leaveBackground: flags.leaveBackground });
      };

      delayRenewalThread(1000);
      try {
        const { status } = await withGuard(command, (guard) => run(guard, key, work, flags));
        if (status === "ran") return await report(status, 0);
        const [reason, exitStatus] = REFUSALS[status];
        if (!wantsJson(command)) remark(command, `${spelling} ${reason}. The command was not run.`);
        await report(status, exitStatus);
      } catch (error) {
        if (error instanceof CommandFailed) await report("failed", error.status);
        throw error;
      }
    });
}
