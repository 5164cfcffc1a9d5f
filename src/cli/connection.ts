import { readFileSync } from "node:fs";
import { type Command, Option } from "commander";
import { type ConnectOptions, checkConnectOptions, connect, type Guard, invalid, parseAddress } from "../core/index.js";
import {
  advisedMessage,
  checkLocalRedis,
  keepLocalRedis,
  openLocalRedis,
  rememberSharedUse,
  type ServerChoice,
  sharedAddress,
} from "../local-redis/index.js";
import { wholeNumber } from "./arguments.js";
import { notice, remark } from "./output.js";
import { settingOf } from "./settings.js";

/** Not an option parser, since Commander quotes a value that it refuses, and people put the key itself in the variable. */
function pemFile(source: string, path: string): Buffer {
  if (path.includes("-----BEGIN ")) throw invalid(`${source} takes a file's path, not its content.`);
  try {
    return readFileSync(path);
  } catch (error) {
    // A key in base64 has no dot.
    const file = /^.*\..*$/.test(path) ? `The file ${path}` : "The file";
    throw invalid(`${file} of ${source} cannot be read (${(error as NodeJS.ErrnoException).code}).`);
  }
}

type PemOption = "tlsCa" | "tlsCert" | "tlsKey";

const PEM_FLAGS = [
  new Option("--tls-ca <file>", "the PEM certificates to trust").env("ONCEGUARD_TLS_CA"),
  new Option("--tls-cert <file>", "a PEM client certificate").env("ONCEGUARD_TLS_CERT"),
  new Option("--tls-key <file>", "its private key").env("ONCEGUARD_TLS_KEY"),
];

/** Each is named after the option of `connect` that it sets. */
const CONNECT_FLAGS = [
  new Option("--namespace <name>", 'namespaces share nothing (default: "default")').env("ONCEGUARD_NAMESPACE"),
  new Option("--who <name>", "who the audit log names (default: host and process id)"),
  new Option("--link <url>", "the address of this run, for the audit log"),
  new Option("--allow-eviction", "accept a server that may evict any key"),
  new Option("--min-replicas <count>", "start no work that fewer replicas have recorded").argParser(wholeNumber),
  new Option("--connect-timeout <duration>", "how long to wait for a connection (default: 5s)"),
  new Option("--timeout <duration>", "how long to wait for a reply from Redis (default: 5s)"),
  ...PEM_FLAGS,
  new Option("--tls-skip-verify", "accept any server certificate"),
  new Option("--partitions <count>", "for a namespace that does not exist yet").argParser(wholeNumber),
  new Option("--audit-max-age <duration>", "set how long the namespace keeps audit events"),
  new Option("--audit-max-size <size>", "set how much memory its audit log may take"),
];

const SERVER_FLAGS = [
  new Option("--redis <address>", "a URL or connection string (env: ONCEGUARD_REDIS_URL)"),
  new Option("--local", "use this machine's private server"),
];

const OUTPUT_FLAGS = [
  new Option("--json", "print JSON, for programs"),
  new Option("-q, --quiet", "print only results and errors"),
];

/** Gives a command and all below it the shared flags, so that they work before or after a command's name. */
export function addSharedFlags(command: Command): void {
  const own = new Set(command.options.map((option) => option.long));
  const add = (heading: string, flags: Option[]): void => {
    for (const flag of flags) if (!own.has(flag.long)) command.addOption(flag.helpGroup(heading));
  };
  add("Output:", OUTPUT_FLAGS);
  add("Connection:", [...SERVER_FLAGS, ...CONNECT_FLAGS]);
  for (const below of command.commands) addSharedFlags(below);
}

/** The options of `connect` that flags and their variables set. */
function connectFlags(command: Command, defaults: Defaults, isShared: boolean): ConnectOptions {
  const entries = CONNECT_FLAGS.map((flag) => {
    const name = flag.attributeName();
    const { source, value } = settingOf(command, name);
    if (!PEM_FLAGS.includes(flag)) return [name, value];
    const path = value || defaults[name as PemOption];
    // Certificates in the environment are meant for the shared server.
    return [name, path && isShared ? pemFile(value ? source : name, path as string) : undefined];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Settings from elsewhere, such as a configuration file. Flags win over them. As with the flags, TLS files are paths. */
type Defaults = Pick<ConnectOptions, "namespace" | "onWarning"> & Partial<Record<"redis" | PemOption, string>>;

/** The shared address that the command would use, checked without connecting. `undefined` means the private server. */
export function checkedAddress(command: Command, defaults: Defaults = {}): string | undefined {
  const { local, redis = local ? undefined : defaults.redis } = command.optsWithGlobals<ServerChoice>();
  const address = sharedAddress({ redis, local });
  if (address !== undefined) parseAddress(address);
  return address;
}

/** Throws what `openGuard` would for the settings, and connects to nothing. */
export function checkConnection(command: Command, defaults: Defaults): void {
  const shared = checkedAddress(command, defaults);
  const flags = connectFlags(command, defaults, shared !== undefined);
  if (shared === undefined) checkLocalRedis();
  checkConnectOptions(shared, { namespace: defaults.namespace, ...flags });
}

/** Connects as the shared flags say, starting the private server if that is the one to use. */
export async function openGuard(command: Command, defaults: Defaults = {}): Promise<Guard> {
  const shared = checkedAddress(command, defaults);
  const { namespace, onWarning = (warning) => notice(advisedMessage(warning)) } = defaults;
  const flags = connectFlags(command, defaults, shared !== undefined);
  const guard = await connect(shared ?? (await openLocalRedis(notice)), { namespace, onWarning, ...flags });
  if (shared !== undefined) rememberSharedUse();
  else keepLocalRedis();
  if (shared === undefined && !command.optsWithGlobals().local) {
    remark(command, "Using the private server, which guards this machine only. Choose with --redis or --local.");
  }
  return guard;
}

/** `openGuard` for the length of `use`. */
export async function withGuard<T>(
  command: Command,
  use: (guard: Guard) => Promise<T>,
  defaults?: Defaults,
): Promise<T> {
  const guard = await openGuard(command, defaults);
  try {
    return await use(guard);
  } finally {
    await guard.close();
  }
}
