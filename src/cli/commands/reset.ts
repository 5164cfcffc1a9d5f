import { type Command, Option } from "commander";
import { invalid, KEY_KINDS, type Key, keyText, parseKey, type ResetKeyOptions, resetKey } from "../../core/index.js";
import { wholeNumber } from "../arguments.js";
import { withGuard } from "../connection.js";
import { EXIT } from "../exit.js";
import { examples } from "../help.js";
import { printJson, printLine, wantsJson } from "../output.js";

export function addReset(program: Command): void {
  program
    .command("reset")
    .description("Forget a run, settle a held one, or take a key from its owner")
    .argument("<key>", "a key, or a schedule's name", parseKey)
    .option("--fence <number>", "only the run with this fence, as `status` shows it", wholeNumber)
    .option("--force", "also a run that is still going, whatever its fence")
    .addOption(
      new Option("--done", "record the work as finished, so that it is not run again").implies({ kind: "once" }),
    )
    .addOption(new Option("--kind <kind>", "needed if several features use the key").choices(KEY_KINDS))
    .addHelpText(
      "after",
      examples(
        ["Let finished or held work run again", "onceguard reset payout-4711"],
        ["It crashed, but the payout did go through", "onceguard reset payout-4711 --done"],
        ["Take a lock from the holder you saw, and no later one", "onceguard reset backup --fence 1798884000123456"],
      ),
    )
    .action(async (key: Key, flags: ResetKeyOptions, command: Command) => {
      if (flags.done && flags.kind !== "once") throw invalid("--done applies only to --kind once.");
      const status = await withGuard(command, (guard) => resetKey(guard, key, flags));
      if (status === "ambiguous") throw invalid(`Several features use ${keyText(key)}. Choose with --kind.`);
      if (status === "running" || status === "changed") process.exitCode = EXIT.tryLater;
      const sentences = {
        reset: flags.done ? "is recorded as done." : "was reset.",
        absent: "has nothing to reset.",
        changed: "has another fence by now, and was left alone. Look again with `onceguard status`.",
        running: "is still running. To stop it, give its --fence from `onceguard status`, or --force.",
      };
      if (wantsJson(command)) await printJson({ key: keyText(key), status });
      else await printLine(`${keyText(key)} ${sentences[status]}`);
    });
}
