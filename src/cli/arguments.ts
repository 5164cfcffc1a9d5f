import { type Command, InvalidArgumentError } from "commander";
import { invalid } from "../core/index.js";
import { exactArguments } from "./caller.js";

/** An option parser. The core checks the range. */
export function wholeNumber(text: string): number {
  if (/^\d+$/.test(text) && Number.isSafeInteger(Number(text))) return Number(text);
  throw new InvalidArgumentError("It must be a whole number.");
}

/**
 * The words after `--`, for a command declared as `NAME -- COMMAND...`. The dashes are required: without them, a name
 * from an empty shell variable would make the program the name and its first argument the program.
 */
export function guardedCommand(command: Command): Buffer[] {
  const dashes = process.argv.indexOf("--");
  const words = dashes < 0 ? [] : process.argv.slice(dashes + 1);
  if (words[0] && command.args.length === words.length + 1) return bytesOf(words);
  const name = command.registeredArguments[0]?.name();
  throw invalid(`Give one ${name}, then --, then the command: onceguard ${command.name()} ${command.usage()}`);
}

/** `last` are our last arguments. */
function bytesOf(last: string[]): Buffer[] {
  const altered = last.find((word) => word.includes("\uFFFD"));
  if (altered === undefined) return last.map((word) => Buffer.from(word));
  const exact = exactArguments();
  if (exact) return exact.slice(-last.length);
  throw invalid(`The argument ${altered} is not UTF-8 text, and only on Linux can that be passed on.`);
}
