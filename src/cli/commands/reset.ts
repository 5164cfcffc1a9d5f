import { type Command, Option } from "commander";
import {
  invalid,
  KEY_KINDS,
  type Key,
  type KeyRun,
  keyText,
  parseKey,
  type ResetKeyOptions,
  type ResetKeyOutcome,
  RUN_STATUSES,
  resetKey,
} from "../../core/index.js";
import { wholeNumber } from "../arguments.js";
import { withGuard } from "../connection.js";
import { EXIT } from "../exit.js";
import { examples } from "../help.js";
import { printJson, printLine, wantsJson } from "../output.js";
import { resetAdvice } from "../reset-advice.js";

export function addReset(program: Command): void {
  program
    .command("reset")
    .description("Forget a run, settle a held one, or take a key from its owner")
    .argument("<key>", "a key, or a schedule's name", parseKey)
    .option("--fence <number>", "only the run with this fence, as `status` shows it", wholeNumber)
    .addOption(
      new Option("--status <status>", "only a run with this status; needed to forget finished work").choices(
        RUN_STATUSES,
      ),
    )
    .option("--force", "also a run that is still going, whatever its fence")
    .addOption(
      new Option("--done", "record the work as finished, so that it is not run again").implies({ kind: "once" }),
    )
    .addOption(new Option("--kind <kind>", "needed if several features use the key").choices(KEY_KINDS))
    .addHelpText(
      "after",
      examples(
        ["Let held work run again, unless it has finished since", "onceguard reset payout-4711 --status held"],
        ["It crashed, but the payout did go through", "onceguard reset payout-4711 --status held --done"],
        ["Let finished work run again", "onceguard reset payout-4711 --status done"],
        ["Take a lock from the holder you saw, and no later one", "onceguard reset backup --fence 1798884000123456"],
      ),
    )
    .action(async (key: Key, flags: ResetKeyOptions, command: Command) => {
      if (flags.done && flags.kind !== "once") throw invalid("--done applies only to --kind once.");
      const outcome = await withGuard(command, (guard) => resetKey(guard, key, flags));
      const { status, runs } = outcome;
      const lines = [`${keyText(key)} ${sentenceOf(outcome, flags)}`, ...resetAdvice(command, key, runs)];
      if (status === "ambiguous") throw invalid(lines.join("\n"));
      if (status === "running" || status === "changed") process.exitCode = EXIT.tryLater;
      if (wantsJson(command)) await printJson({ key: keyText(key), status });
      else await Promise.all(lines.map(printLine));
    });
}

function sentenceOf({ status, runs }: ResetKeyOutcome, { done, fence }: ResetKeyOptions): string {
  switch (status) {
    case "reset":
      return done ? "is recorded as done." : "was reset.";
    case "absent":
      return "has nothing to reset.";
    case "running":
      return "was left alone: it is still running.";
    case "ambiguous":
      return "is used by several features. Choose with --kind, or name one run.";
    case "changed":
      return `was left alone: ${presentState(runs, fence)}.`;
  }
}

function presentState(runs: KeyRun[], fence: number | undefined): string {
  if (runs.length === 0) return "it is free by now";
  const named = runs.filter((run) => (fence ?? run.fence) === run.fence);
  if (named.length === 0) return `it has another fence by now, and its status is ${statusesOf(runs)}`;
  return `its status is ${statusesOf(named)}`;
}

function statusesOf(runs: KeyRun[]): string {
  return [...new Set(runs.map((run) => run.status))].join(" and ");
}
