// The one place where options are checked. A feature lists its options as rules and gets back a reader.
import { type Duration, formatDuration, parseDuration } from "./duration.js";
import { invalid, shown } from "./errors.js";

/** Turns what the caller gave, or `undefined`, into the value to use. It may be remembered, so it reads no clock. */
export type Rule<T> = (given: unknown, name: string) => T;
export type Settings<Rules> = { readonly [Name in keyof Rules]: Rules[Name] extends Rule<infer T> ? T : never };

const TEN_YEARS = 3650 * 86_400_000;

/**
 * A reader that refuses unknown names and applies each rule. Equal options give the same object as last time, so hot
 * paths pay for neither checking nor anything they derive from the result. Names in `perCall` are allowed but not read.
 */
export function optionsReader<Rules extends Record<string, Rule<unknown>>>(
  what: string,
  rules: Rules,
  perCall: readonly string[] = [],
): (given: object | undefined) => Settings<Rules> {
  const names = Object.keys(rules);
  const known = new Set([...names, ...perCall]);
  let lastGiven: Record<string, unknown> = {};
  let lastCount = -1;
  let last: Settings<Rules>;

  return (options = {}) => {
    if (typeof options !== "object" || options === null) {
      throw invalid(`The options of ${what} must be an object; got ${shown(options)}.`);
    }
    const given = options as Record<string, unknown>;
    let count = 0;
    // A class's getters and inherited fields are read below, but not seen by this loop.
    const isPlain = Object.getPrototypeOf(given) === Object.prototype;
    let same = isPlain;
    for (const name in given) {
      const value = given[name];
      if (value === undefined || perCall.includes(name)) continue;
      if (!known.has(name)) throw invalid(`${what} has no option ${shown(name)}. It takes: ${[...known].join(", ")}.`);
      count++;
      same &&= typeof value !== "object" && value === lastGiven[name];
    }
    if (same && count === lastCount) return last;
    last = Object.fromEntries(names.map((name) => [name, rules[name]?.(given[name], name)])) as Settings<Rules>;
    lastGiven = { ...given };
    lastCount = isPlain ? count : -1;
    return last;
  };
}

export function optional<T>(rule: Rule<T>): Rule<T | undefined> {
  return (given, name) => (given === undefined ? undefined : rule(given, name));
}

/** A duration, read as milliseconds. Without a fallback it is required. */
export function duration(fallback?: Duration, { min = 0, max = TEN_YEARS } = {}): Rule<number> {
  return (given = fallback, name) => {
    const ms = parseDuration(given, name);
    if (ms >= min && ms <= max) return ms;
    throw invalid(`${name} must be between ${formatDuration(min)} and ${formatDuration(max)}; got ${shown(given)}.`);
  };
}

export function integer(fallback?: number, { min = 1, max = Number.MAX_SAFE_INTEGER } = {}): Rule<number> {
  return (given = fallback, name) => {
    if (typeof given === "number" && Number.isInteger(given) && given >= min && given <= max) return given;
    const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
    throw invalid(`${name} must be a whole number ${range}; got ${shown(given)}.`);
  };
}

/** One of the given words. The first is the default. */
export function choice<const Word extends string>(...words: [Word, ...Word[]]): Rule<Word> {
  return (given = words[0], name) => {
    if (words.includes(given as Word)) return given as Word;
    throw invalid(`${name} must be ${words.map(shown).join(" or ")}; got ${shown(given)}.`);
  };
}

export function flag(fallback = false): Rule<boolean> {
  return (given = fallback, name) => {
    if (typeof given === "boolean") return given;
    throw invalid(`${name} must be true or false; got ${shown(given)}.`);
  };
}

export function text(fallback?: string, { max = 1024 } = {}): Rule<string> {
  return (given = fallback, name) => {
    if (typeof given !== "string") throw invalid(`${name} must be a string; got ${shown(given)}.`);
    if (given.length > max) throw invalid(`${name} has ${given.length} characters; the limit is ${max}.`);
    return given.toWellFormed();
  };
}

/** Checks that `given` is a function. The caller's type says which. */
export function callable<F>(given: unknown, name: string): F {
  if (typeof given === "function") return given as F;
  throw invalid(`${name} must be a function; got ${shown(given)}.`);
}

export function abortSignal(given: unknown, name = "signal"): AbortSignal | undefined {
  if (given === undefined || given instanceof AbortSignal) return given;
  throw invalid(`${name} must be an AbortSignal; got ${shown(given)}.`);
}
