import { invalid, shown } from "./errors.js";

/** A number and a unit, such as "500ms", "30s", "5m", "12h", "7d", "2w" or "30 days"; or several, such as "1h30m". */
export type Duration = string;

const UNITS: [short: string, ms: number, spellings: RegExp][] = [
  ["w", 604_800_000, /^(w|wks?|weeks?)$/i],
  ["d", 86_400_000, /^(d|days?)$/i],
  ["h", 3_600_000, /^(h|hrs?|hours?)$/i],
  ["m", 60_000, /^(m|mins?|minutes?)$/i],
  ["s", 1000, /^(s|secs?|seconds?)$/i],
  ["ms", 1, /^(ms|msecs?|millis|milliseconds?)$/i],
];
const PART = /\s*(\d{1,15}(?:\.\d{1,9})?)\s*([a-z]+)(?:,?\s+(?:and\s+)?(?=\d))?/giy;
const MONTHS_OR_YEARS = /\d\s*(?:[Mm]o(?:n|nth)?s?|[Yy](?:r|ear)?s?)\b/;

/** Milliseconds in a duration. `name` is the option that an error blames. */
export function parseDuration(text: unknown, name = "duration"): number {
  const ms = typeof text === "string" ? sumOfParts(text.trim()) : undefined;
  if (ms !== undefined) return Math.round(ms);
  const isOfCalendar = typeof text === "string" && MONTHS_OR_YEARS.test(text);
  const advice = isOfCalendar ? ' Months and years differ in length, so write days, such as "30d" or "365d".' : "";
  throw invalid(
    `${name} must be a number with a unit (ms, s, m, h, d or w), such as "30s"; got ${shown(text)}.${advice}`,
  );
}

/** Each part must have a smaller unit than the one before it, so that a slip such as "1m30m" is not added up. */
function sumOfParts(text: string): number | undefined {
  let [sum, read, lastScale] = [0, 0, Number.POSITIVE_INFINITY];
  for (const [part, amount, unit = ""] of text.matchAll(PART)) {
    const scale = scaleOf(unit);
    if (scale === undefined || scale >= lastScale) return undefined;
    [sum, read, lastScale] = [sum + Number(amount) * scale, read + part.length, scale];
  }
  return read > 0 && read === text.length ? sum : undefined;
}

function scaleOf(unit: string): number | undefined {
  // Some tools read a capital M as months.
  return unit === "M" ? undefined : UNITS.find(([, , spellings]) => spellings.test(unit))?.[1];
}

/** The shortest exact duration for a count of milliseconds. */
export function formatDuration(ms: number): Duration {
  const exact = UNITS.find(([unit, scale]) => unit !== "w" && ms % scale === 0);
  return ms === 0 ? "0s" : exact ? `${ms / exact[1]}${exact[0]}` : `${ms}ms`;
}
