import { type Command, Option } from "commander";
import type { PushOptions } from "../../core/index.js";
import { wholeNumber } from "../arguments.js";
import { examples } from "../help.js";
import { addInputFlags, sendInput } from "../values/send.js";

export function addPush(program: Command): void {
  addInputFlags(program.command("push").description("Add values to a list").argument("<name>", "the list's key"))
    .addOption(new Option("--side <side>", "the end to add to (default: left)").choices(["left", "right"]))
    .option("--batch-size <count>", "values in one command (default: 100)", wholeNumber)
    .addHelpText(
      "after",
      examples(
        ["Queue two jobs", "onceguard push jobs first second"],
        ["Queue a file's lines, and see what became of each", "onceguard push jobs --json < jobs.txt"],
      ),
    )
    .action((name: string, given: string[], { side, batchSize }: PushOptions, command: Command) =>
      sendInput(command, given, {
        send: (guard, values, failFast) => guard.list(name).push(values, { side, batchSize, failFast }),
        summary: (count, { listLength }) =>
          `Pushed ${count}. The list's length is ${listLength?.toLocaleString("en")}.`,
      }),
    );
}
