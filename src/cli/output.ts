// Results go to standard output and everything else to standard error. Keys, labels and errors come from other
// programs, so no control character in them reaches a terminal.
import { writeSync } from "node:fs";
import type { Command } from "commander";
import { configure } from "safe-stable-stringify";

/** Control characters, line separators, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** The text with each unsafe character as a JSON escape. */
export function harmless(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Tells the person something, on standard error. */
export function notice(message: string): void {
  try {
    // At once, so that it comes before the output of a command that starts next.
    writeSync(2, `onceguard: ${message.split("\n").map(harmless).join("\n  ")}\n`);
  } catch {
    // A closed standard error is no reason to abandon the work.
  }
}

/** A notice that --quiet leaves out. */
export function remark(command: Command, message: string): void {
  if (!command.optsWithGlobals().quiet) notice(message);
}

/** Returns the way to rewrite one line on a terminal, and with "" to clear it. Anywhere else it shows nothing. */
export function progressLine(command: Command): (text: string) => void {
  const isShown = process.stderr.isTTY && !command.optsWithGlobals().quiet;
  return (text) => void (isShown && process.stderr.write(`\r\x1b[K${text}`));
}

export function wantsJson(command: Command): boolean {
  return command.optsWithGlobals().json === true;
}

export class OutputRefused extends Error {
  /** The reader of a pipe has left, as `head` does. That ends the command, but is no fault. */
  readonly isReaderGone: boolean;

  constructor({ code, message }: NodeJS.ErrnoException) {
    super(`Cannot write the output: ${message}`);
    this.isReaderGone = code === "EPIPE";
  }
}

/** Texts given in the same turn share a system call, up to about this many characters. */
const MAX_GROUP = 256 * 1024;
let group: { text: string; written: Promise<void> } | undefined;

/** Resolves only once the system has the text, so values are let go of on the strength of this. */
export function write(text: string): Promise<void> {
  if (group === undefined || group.text.length > MAX_GROUP) group = nextGroup();
  group.text += text;
  return group.written;
}

function nextGroup(): NonNullable<typeof group> {
  // The callback gets the error too. Unheard, the event would end the process.
  if (process.stdout.listenerCount("error") === 0) process.stdout.on("error", () => {});
  const written = new Promise<void>((resolve, reject) =>
    process.nextTick(() => {
      group = undefined;
      process.stdout.write(next.text, (error) => (error ? reject(new OutputRefused(error)) : resolve()));
    }),
  );
  const next = { text: "", written };
  return next;
}

export function printLine(line: string): Promise<void> {
  return write(`${harmless(line)}\n`);
}

const stringifyAnything = configure({ deterministic: false });

export function jsonText(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // A stored result may hold a bigint or a cycle. Allowing for those in every value would slow long listings.
    return stringifyAnything(value, (_, part) => (typeof part === "bigint" ? String(part) : part)) as string;
  }
}

export function jsonLine(value: unknown): string {
  return `${harmless(jsonText(value))}\n`;
}

export function printJson(value: unknown): Promise<void> {
  return write(jsonLine(value));
}
