import { constants } from "node:os";
import { type Command, Option } from "commander";
import { invalid, type PopOptions, salvage } from "../../core/index.js";
import { wholeNumber } from "../arguments.js";
import { withGuard } from "../connection.js";
import { examples } from "../help.js";
import { write } from "../output.js";
import { onStopSignal } from "../stopping.js";
import { nullOutput, valueFormat } from "../values/format.js";

/** Values that have left Redis but not yet this process are kept to about this many, and this many characters. */
const HELD = { values: 10_000, characters: 1024 * 1024 };

export function addPop(program: Command): void {
  program
    .command("pop")
    .description("Remove values from a list and print them")
    .argument("<name>", "the list's key")
    .addOption(new Option("--side <side>", "the end to take from (default: right)").choices(["left", "right"]))
    .option("-n, --max <count>", "at most this many values (default: 1)", wholeNumber)
    .addOption(new Option("--all", "until the list is empty").conflicts("max"))
    .addOption(nullOutput())
    .addHelpText(
      "after",
      examples(
        ["Take the oldest job", "onceguard pop jobs"],
        ["Empty a list into a file", "onceguard pop jobs --all > jobs.txt"],
      ),
    )
    .action((name: string, { side = "right", max = 1, all }: PopOptions & { all?: boolean }, command: Command) => {
      if (max === 0) throw invalid("--max must be at least 1. For every value, use --all.");
      return withGuard(command, async (guard) => {
        const list = guard.list(name);
        const format = valueFormat(command);
        let step = 10;
        // Values in hand are nowhere else, so a signal ends the command only once they are written.
        let isInterrupted = false;
        onStopSignal((signal) => {
          isInterrupted = true;
          process.exitCode = 128 + constants.signals[signal];
        });
        for (let left = all ? Number.POSITIVE_INFINITY : max; left > 0 && !isInterrupted; ) {
          const wanted = Math.min(left, step);
          let fault: unknown;
          const values = await list.pop({ side, max: wanted }).catch((error: unknown) => {
            fault = error;
            return salvage<string>(error);
          });
          try {
            await Promise.all(new Set(values.map((value) => write(format(value, { value })))));
          } catch (error) {
            await list.push(values.toReversed(), { side });
            throw error;
          }
          if (fault) throw fault;
          left = values.length < wanted ? 0 : left - wanted;
          const characters = values.reduce((sum, value) => sum + value.length, 1);
          step = Math.min(Math.ceil((HELD.characters * wanted) / characters), HELD.values);
        }
      });
    });
}
