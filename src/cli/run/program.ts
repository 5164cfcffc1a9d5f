import { accessSync, closeSync, constants, existsSync, openSync, readSync, statSync } from "node:fs";
import { CommandFailed, cannotRun } from "./failure.js";

/**
 * Throws CommandFailed for a program that cannot start. The shell that starts it would only give an exit status, which
 * could be the program's own. Paths are in latin1 here, one character a byte, since they need not be UTF-8.
 */
export function checkProgram(program: Buffer, searchPath: Buffer = Buffer.from("/bin:/usr/bin")): void {
  const name = program.toString("latin1");
  const folders = searchPath.toString("latin1").split(":");
  const paths = name.includes("/") ? [name] : folders.map((folder) => `${folder || "."}/${name}`);
  const files = paths.map((path) => Buffer.from(path, "latin1"));
  const notFound = (why: string): CommandFailed => new CommandFailed(`${program}: ${why}`, 127, false);

  const faults = files.map(faultOf);
  const file = files[faults.indexOf(undefined)];
  if (!file) {
    // A folder on PATH that is missing, or closed to us, says nothing about the program.
    const fault = faults.find((code, index) =>
      name.includes("/") ? code !== "ENOENT" : existsSync(files[index] ?? ""),
    );
    if (fault) throw cannotRun(String(program), fault);
    const hint = name.includes(" ") ? ". No shell is involved: for a line of shell, write sh -c '...'" : "";
    throw notFound(`command not found${hint}`);
  }
  const interpreter = /^#![ \t]*([^ \t\n]+)/.exec(startOf(file))?.[1];
  if (interpreter && !existsSync(Buffer.from(interpreter, "latin1"))) {
    throw notFound("the interpreter on its #! line was not found. Does the file have Windows line ends?");
  }
}

/** The error that running the file would meet, if any. */
function faultOf(path: Buffer): string | undefined {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile() ? undefined : "EACCES";
  } catch (error) {
    return (error as NodeJS.ErrnoException).code;
  }
}

function startOf(path: Buffer): string {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    const bytes = Buffer.alloc(512);
    return bytes.toString("latin1", 0, readSync(descriptor, bytes));
  } catch {
    // A binary may be executable without being readable.
    return "";
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
