import { type Command, Option } from "commander";
import {
  type BackupCounts,
  type BackupOptions,
  type BackupSummary,
  backup,
  type Guard,
  invalid,
  type ListsChoice,
  restore,
} from "../../core/index.js";
import { withGuard } from "../connection.js";
import { examples } from "../help.js";
import { printJson, progressLine, remark, wantsJson } from "../output.js";
import { onStopSignal } from "../stopping.js";

const PROGRESS_EVERY = 100;

export function addBackup(program: Command): void {
  program
    .command("backup")
    .description("Write the namespace to a file, while it stays in use")
    .argument("<file>", "or - for standard output")
    .addHelpText(
      "after",
      examples(
        ["Keep a copy", 'onceguard backup "onceguard-$(date +%F).gz"'],
        ["Move to another server", 'onceguard backup - | onceguard restore - --redis "$NEW_ADDRESS"'],
      ),
    )
    .action(async (file: string, _flags: unknown, command: Command) => {
      const isPiped = file === "-";
      if (isPiped && process.stdout.isTTY) throw invalid("A backup is not text. Give a file, or pipe it to a program.");
      if (isPiped && wantsJson(command)) throw invalid("--json needs a file, since the backup takes standard output.");
      const summary = await copy(command, `write ${isPiped ? "the output" : file}`, (guard, options) =>
        backup(guard, isPiped ? process.stdout : file, options),
      );
      if (wantsJson(command)) await printJson({ status: "saved", ...summary });
      else remark(command, `Saved "${summary.namespace}" as of ${summary.time}: ${inWords(summary)}.`);
    });
}

export function addRestore(program: Command): void {
  program
    .command("restore")
    .description("Fill an empty namespace from a backup")
    .argument("<file>", "or - for standard input")
    .addOption(
      new Option(
        "--lists <choice>",
        "add the backup's values to lists that have some, or keep all lists as they are",
      ).choices(["add", "keep"]),
    )
    .addHelpText(
      "after",
      examples(
        ["Onto a new server", "onceguard restore onceguard-2027-01-04.gz"],
        [
          "Beside the original, with more partitions",
          "onceguard restore saved.gz --namespace v2 --partitions 24 --lists keep",
        ],
      ),
    )
    .action(async (file: string, { lists }: { lists?: ListsChoice }, command: Command) => {
      if (file === "-" && process.stdin.isTTY) throw invalid("Give a backup's file, or pipe one in.");
      const summary = await copy(command, `read ${file}`, (guard, options) =>
        restore(guard, file === "-" ? process.stdin : file, { ...options, lists }),
      );
      if (wantsJson(command)) return printJson({ status: "restored", ...summary });
      const lines = [
        `Restored ${inWords(summary)}.`,
        `Work that finished after ${summary.time} may be unknown here, and may run again.`,
        "Work that was running then is held or a dead letter: see onceguard status.",
      ];
      remark(command, lines.join("\n"));
    });
}

/** `use` says what is done with the file, for an error from the system. */
function copy(
  command: Command,
  use: string,
  run: (guard: Guard, options: BackupOptions) => Promise<BackupSummary>,
): Promise<BackupSummary> {
  const show = progressLine(command);
  let shownAt = 0;
  const onProgress = (counts: BackupCounts): void => {
    if (performance.now() < shownAt + PROGRESS_EVERY) return;
    shownAt = performance.now();
    show(inWords(counts));
  };
  const stopping = new AbortController();
  onStopSignal(() => stopping.abort());

  return withGuard(command, async (guard) => {
    try {
      return await run(guard, { onProgress, signal: stopping.signal });
    } catch (error) {
      if (stopping.signal.aborted) throw new Error(`The ${command.name()} was stopped before it was whole.`);
      const { syscall, message } = error as NodeJS.ErrnoException;
      throw syscall === undefined ? error : new Error(`Cannot ${use}: ${message.replace(/, \w+( '.*)?$/s, "")}.`);
    } finally {
      show("");
    }
  });
}

function inWords({ records, values, schedules, auditEntries }: BackupCounts): string {
  const count = (number: number, one: string, many = `${one}s`): string =>
    `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
  return [
    count(records, "record"),
    count(values, "queued value"),
    count(schedules, "schedule"),
    count(auditEntries, "audit entry", "audit entries"),
  ].join(", ");
}
