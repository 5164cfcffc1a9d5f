// Settings from flags and their variables.
import type { Command, Option } from "commander";
import { holdsPlaceholder, invalid, UNFILLED } from "../core/index.js";

/** Other flags have a strict form of their own, or are data, such as a key or a link, in which any text may stand. */
const NAMES_A_PLACE = /^(?!--link ).*<(address|file|url)>/;

/** An option's value, and the flag or variable that gave it. What was typed, at any level, wins over the environment. */
export function settingOf<Value>(command: Command, name: string): { source: string; value: Value | undefined } {
  const { long = name, envVar = long } = command.options.find((option) => option.attributeName() === name) as Option;
  for (let level: Command | null = command; level; level = level.parent) {
    if (level.getOptionValueSource(name) === "cli") return { source: long, value: level.getOptionValue(name) };
  }
  const value = command.getOptionValue(name);
  // An env file saved on Windows leaves a carriage return on each value.
  return { source: envVar, value: typeof value === "string" ? value.trim() : value };
}

/**
 * Cron, systemd, Kubernetes and env files hand on $HOME or $(PASSWORD) as it is written. Taken at its word, it would name
 * another folder or server than the one that was meant.
 */
export function refusePlaceholders(command: Command): void {
  const { redis, local } = command.optsWithGlobals();
  check("ONCEGUARD_HOME", process.env.ONCEGUARD_HOME);
  if (redis === undefined && !local) check("ONCEGUARD_REDIS_URL", process.env.ONCEGUARD_REDIS_URL);
  for (const option of command.options.filter(({ flags }) => NAMES_A_PLACE.test(flags))) {
    const { source, value } = settingOf(command, option.attributeName());
    check(source, value);
  }
}

function check(source: string, value: unknown): void {
  if (typeof value !== "string" || !holdsPlaceholder(value)) return;
  throw invalid(`${source} ${UNFILLED}. Give the value itself. In a URL, a $ that is meant can be written %24.`);
}
