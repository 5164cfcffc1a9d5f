// Starts a command with all that our caller handed over. Node can give a child neither an ignored signal, nor a limit,
// nor bytes that are not UTF-8. So a shell sets those up and becomes `env`, which sets the variables that a shell
// would drop or change, and becomes the command. All three are one process.
import { isUtf8 } from "node:buffer";
import { type ChildProcess, spawn } from "node:child_process";
import type { Readable } from "node:stream";
import * as caller from "../caller.js";
import { planDescriptors } from "./descriptors.js";
import { cannotRun } from "./failure.js";
import { pipeOf } from "./processes.js";
import { checkProgram } from "./program.js";

const ENV = "/usr/bin/env";

/** The variables that dash, bash or BusyBox set for themselves, or that change how they run a script. */
const SHELL_VARIABLES = `_ PWD OLDPWD SHLVL PATH IFS PPID OPTIND OPTERR PS1 PS2 PS4 LINENO RANDOM SECONDS BASH
  BASH_VERSION BASHOPTS SHELLOPTS POSIXLY_CORRECT`.split(/\s+/);

interface StartOptions {
  /** Variables to add to the caller's. */
  env: Record<string, string>;
  detached: boolean;
  /** Whether the command gets a pipe from us, which all that it starts inherit. */
  withPipe: boolean;
}

interface Started {
  child: ChildProcess;
  /** Our end of the pipe, and the name of theirs. */
  pipe?: Readable;
  pipeName?: string;
}

/** Throws CommandFailed if the command cannot start. */
export function startCommand(argv: readonly Buffer[], { env, detached, withPipe }: StartOptions): Started {
  const program = argv[0] as Buffer;
  const entries = entriesWith(env);
  checkProgram(program, entries.get("PATH")?.subarray("PATH=".length));

  const { plain, carried, ofShell } = sortVariables(entries);
  // `env` would take a program with "=" in its name for one more variable.
  const viaNice = program.includes("=") ? ["/usr/bin/nice", "-n", "0", "--"].map((word) => Buffer.from(word)) : [];
  const words = [...ofShell, ...viaNice, ...argv];
  const isText = words.every((word) => isUtf8(word));
  const { stdio, redirections, pipeAt, pauseAt } = planDescriptors(withPipe);
  const script = [
    caller.ignoredSignals.length > 0 && `trap "" ${caller.ignoredSignals.join(" ")}`,
    // Until we have read the pipe's name, which a quick command would take with it.
    pauseAt && `read _ <&${pauseAt}; exec ${pauseAt}<&-`,
    `exec ${redirections.join(" ")}`,
    !isText && `eval "set -- $(printf '%b ' "$@")"`,
    ...Object.keys(carried).map((name) => `eval "${name}=$(printf %b "$${name}")"`),
    ...becomeCommand(Object.keys(carried)),
  ];
  const args = ["-c", script.filter(Boolean).join("\n"), "onceguard", ...words.map(isText ? String : escaped)];
  let child: ChildProcess;
  try {
    child = spawn("/bin/sh", args, { stdio, detached, env: { ...plain, ...carried } });
  } catch (error) {
    // Node throws some failures to start, and emits the others.
    throw cannotRun(String(program), (error as NodeJS.ErrnoException).code);
  }
  if (!child.pid || !pipeAt) return { child };
  const pipeName = pipeOf(String(child.pid), String(pipeAt));
  if (pauseAt) child.stdio[pauseAt]?.destroy();
  return { child, pipe: child.stdio[pipeAt] as Readable, pipeName };
}

/** Each NAME=VALUE by its name. */
function entriesWith(added: Record<string, string>): Map<string, Buffer> {
  const entries = [...caller.environment(), ...Object.entries(added).map((pair) => Buffer.from(pair.join("=")))];
  const named = entries.filter((entry) => entry.indexOf("=") > 0);
  return new Map(named.map((entry) => [entry.toString("latin1", 0, entry.indexOf("=")), entry]));
}

type Variables = Record<string, string>;

/** An entry that cannot pass through Node and a shell as it is, is carried as the value of another variable. */
function sortVariables(entries: Map<string, Buffer>): { plain: Variables; carried: Variables; ofShell: Buffer[] } {
  const plain: [string, string][] = [];
  const carried: [string, string][] = [];
  const ofShell: Buffer[] = [];
  for (const [name, entry] of entries) {
    if (SHELL_VARIABLES.includes(name)) ofShell.push(entry);
    else if (/^[a-z_]\w*$/i.test(name) && isUtf8(entry)) plain.push([name, entry.toString("utf8", name.length + 1)]);
    else carried.push([`ONCEGUARD_ENTRY_${carried.length}`, escaped(entry)]);
  }
  return { plain: Object.fromEntries(plain), carried: Object.fromEntries(carried), ofShell };
}

/** ASCII that `printf %b` turns into one quoted word of shell. */
function escaped(bytes: Buffer): string {
  const quoted = `'${bytes.toString("latin1").replaceAll("'", "'\\''")}'`;
  return quoted.replace(/[^ -~]|\\/g, (byte) => `\\0${byte.charCodeAt(0).toString(8).padStart(3, "0")}`);
}

/** The script's last lines. BusyBox's `env` has neither of the options that are tried here, and macOS's has only -S. */
function becomeCommand(carriers: string[]): (string | false)[] {
  const ifSupported = (option: string): string => `$(${ENV} ${option} true 2>/dev/null && echo ${option})`;
  const block = caller.blockedSignals.length > 0 ? ifSupported(`--block-signal=${caller.blockedSignals}`) : "";
  const unset = [...SHELL_VARIABLES, ...carriers].map((name) => `-u ${name}`).join(" ");
  const values = carriers.map((name) => `"\${${name}}"`).join(" ");
  // Set last: under a low limit the shell may have no descriptor left for its own work.
  const limit = caller.fileLimit ? `ulimit -Sn ${caller.fileLimit};` : "";
  return [
    // With -S, `env` reads the values itself. As arguments, other users could see them for a moment.
    carriers.length > 0 &&
      `if ${ENV} -S true 2>/dev/null; then ${limit} exec ${ENV} ${block} -S '${unset} -- ${values}' "$@"; fi`,
    `${limit} exec ${ENV} ${block} ${unset} -- ${values} "$@"`,
  ];
}
