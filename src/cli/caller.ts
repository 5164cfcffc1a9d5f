// What the process that started us handed over, before Node changed it. launcher.sh takes the notes. Under
// `node cli.cjs` there are none, and what Node has left must do.
import { existsSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { basename } from "node:path";

const PREFIX = "ONCEGUARD_CALLER_";

const notes = new Map<string, string | undefined>();
for (const name of Object.keys(process.env)) {
  if (!name.startsWith(PREFIX)) continue;
  notes.set(name.slice(PREFIX.length), process.env[name]);
  delete process.env[name];
}

/** The signals' numbers in a mask of /proc/PID/status. Real-time signals are left out: the C library uses some. */
function signalsIn(mask: "SigIgn" | "SigBlk"): number[] {
  const bits = BigInt(`0x${new RegExp(`${mask}:\\s*(\\w+)`).exec(notes.get("SIGNALS") ?? "")?.[1] ?? 0}`);
  return Array.from({ length: 31 }, (_, bit) => bit + 1).filter((signal) => (bits >> BigInt(signal - 1)) & 1n);
}

export const ignoredSignals: number[] = signalsIn("SigIgn");
export const blockedSignals: number[] = signalsIn("SigBlk");

/** As `nohup` does with SIGHUP, and a script's `&` with SIGINT and SIGQUIT. */
export function isIgnored(signal: NodeJS.Signals): boolean {
  return ignoredSignals.includes(constants.signals[signal]);
}

/** The soft limit on open files, as `ulimit` writes it. */
export const fileLimit: string | undefined = notes.get("FILE_LIMIT");

/** The descriptors that were open. Node fills a closed standard stream with /dev/null. */
export const descriptors: number[] = notes
  .get("DESCRIPTORS")
  ?.trim()
  .split(" ")
  .filter((path) => existsSync(path))
  .map((path) => Number(basename(path))) ?? [0, 1, 2];

/** The environment's entries, as NAME=VALUE. */
export function environment(): Buffer[] {
  let copy = "";
  for (let part = 0; notes.has(`ENVIRONMENT_${part}`); part++) copy += notes.get(`ENVIRONMENT_${part}`);
  const exact = copy ? Buffer.from(copy, "base64") : process.platform === "linux" && readFileSync("/proc/self/environ");
  if (exact) return splitAtNul(exact).filter((entry) => entry.indexOf(PREFIX) !== 0);
  return Object.entries(process.env).map(([name, value]) => Buffer.from(`${name}=${value}`));
}

/** The bytes of our arguments, where the system tells. Node has put U+FFFD for those that are not UTF-8. */
export function exactArguments(): Buffer[] | undefined {
  return process.platform === "linux" ? splitAtNul(readFileSync("/proc/self/cmdline")) : undefined;
}

function splitAtNul(bytes: Buffer): Buffer[] {
  const texts = bytes.toString("latin1").split("\0").slice(0, -1);
  return texts.map((text) => Buffer.from(text, "latin1"));
}
