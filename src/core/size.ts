import { invalid, shown } from "./errors.js";

/** Each is 1,024 of the one before. */
const UNITS = [/^(b|bytes?)$/i, /^(ki?b?|kilobytes?)$/i, /^(mi?b?|megabytes?)$/i, /^(gi?b?|gigabytes?)$/i];
const SHAPE = /^(\d{1,12}(?:\.\d{1,3})?)\s*([a-z]+)$/i;

/** Bytes in a size such as "64mb", "64Mi" or "64 megabytes". However it is spelt, a kb is 1,024, as in Redis. */
export function parseSize(text: unknown, name = "size"): number {
  const [, amount, unit = ""] = (typeof text === "string" && SHAPE.exec(text.trim())) || [];
  const power = UNITS.findIndex((spellings) => spellings.test(unit));
  const bytes = Math.round(Number(amount) * 1024 ** power);
  if (power >= 0 && bytes > 0 && Number.isSafeInteger(bytes)) return bytes;
  throw invalid(`${name} must be a number above 0 with a unit (kb, mb or gb), such as "64mb"; got ${shown(text)}.`);
}

export function formatSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(amount < 10 && power > 0 ? 1 : 0)} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}
