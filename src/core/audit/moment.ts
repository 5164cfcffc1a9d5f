import { parseDuration } from "../duration.js";
import { invalid, shown } from "../errors.js";

const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?)(?:Z|([+-]\d\d)(?::?(\d\d))?)?)?$/i;

/** A moment as milliseconds since 1970. Other date forms are refused, since 01/02/2027 means two different days. */
export function momentOf(given: unknown, name: string): number {
  let ms = Number.NaN;
  if (given instanceof Date || typeof given === "number") ms = Number(given);
  else if (typeof given === "string" && /^\s*[\d.]+\s*[a-z]/i.test(given)) ms = Date.now() - parseDuration(given, name);
  else if (typeof given === "string") ms = isoMoment(given.trim());
  if (Math.abs(ms) <= 8.64e15) return Math.max(Math.floor(ms), 0);
  throw invalid(`${name} must be a time such as "2027-01-31T09:00:00Z" or an age such as "1h"; got ${shown(given)}.`);
}

/** A time with no zone is in UTC, as the log's own are. */
function isoMoment(text: string): number {
  const [, day = "", time = "00:00", zoneHours = "+00", zoneMinutes = "00"] = ISO.exec(text) ?? [];
  const ms = Date.parse(`${day}T${time.replace(",", ".")}${zoneHours}:${zoneMinutes}`);
  // Date.parse would take 31 February for a day in March.
  return new Date(day).toJSON()?.startsWith(day) ? ms : Number.NaN;
}
