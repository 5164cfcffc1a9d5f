// The `reset` commands that a person can paste. Each names its run, so it does nothing once that run has moved on.
import type { Command, Option } from "commander";
import { type Key, type KeyRun, keyText, type RunStatus } from "../core/index.js";
import { harmless } from "./output.js";

type Choice = [purpose: string, ...flags: string[]];

const ONCE_CHOICES: Record<RunStatus, Choice[]> = {
  running: [["To take the key from this run"]],
  crashed: [["If the work did take effect, to record it as done", "--done"]],
  failed: [["If the work did take effect, to record it as done", "--done"]],
  held: [["If the work did not take effect, to let it run again"], ["If it did, to record it as done", "--done"]],
  done: [["To forget that the work has finished, so that it runs a second time"]],
};

/** An address with no login, query or options, and so no password. */
const BARE_ADDRESS = /^[\w+.:/-]+$/;

/** Lines to print: for each thing that can be done with these runs, its purpose and its command. */
export function resetAdvice(command: Command, key: Key, runs: KeyRun[]): string[] {
  const text = keyText(key);
  const connection = connectionWords(command);
  return runs.flatMap((run) =>
    choicesFor(run).flatMap(([purpose, ...more]) => {
      const flags = ["--fence", String(run.fence), "--status", run.status, ...more, ...connection];
      const words = text.startsWith("-") ? [...flags, "--", text] : [text, ...flags];
      return [`${purpose}:`, `  onceguard reset ${words.map(quoted).join(" ")}`];
    }),
  );
}

function choicesFor({ kind, status }: KeyRun): Choice[] {
  if (kind === "once") return ONCE_CHOICES[status];
  return [[kind === "lock" ? `To take the lock from this ${status} holder` : `To end the schedule's ${status} run`]];
}

/** The connection flags that were typed. Without them, the command would reach another server or namespace. */
function connectionWords(command: Command | null): string[] {
  if (command === null) return [];
  const isTyped = (flag: Option): boolean =>
    flag.helpGroupHeading === "Connection:" && command.getOptionValueSource(flag.attributeName()) === "cli";
  const words = command.options.filter(isTyped).flatMap((flag) => {
    const [name, value] = [`--${flag.name()}`, String(command.getOptionValue(flag.attributeName()))];
    if (flag.isBoolean()) return name;
    return [name, name === "--redis" && !BARE_ADDRESS.test(value) ? "ADDRESS" : value];
  });
  return [...connectionWords(command.parent), ...words];
}

/** One word for a shell. Characters that must not reach a terminal are spelled as their bytes. */
function quoted(word: string): string {
  if (/^\w[\w%+,./:=@-]*$|^--[\w-]*$/.test(word)) return word;
  if (harmless(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  const bytes = Buffer.from(word).toString("latin1");
  return `$'${bytes.replace(/[^\w .:-]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`)}'`;
}
