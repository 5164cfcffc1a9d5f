import { formatSize } from "../size.js";
import type { MemoryUse } from "./memory.js";
import type { Finding } from "./types.js";

const NEARLY_FULL = 0.1;
const NAMED_PARTS = 4;
const DAY = 86_400_000;
const SOON = 7 * DAY;
/** A burst that is shorter than this is no reason to warn. */
const TREND = 600_000;
const UNITS = { year: 365 * DAY, day: DAY, hour: 3_600_000, minute: 60_000, second: 1000 };
const ADVICE =
  "A full server refuses new work. Raise maxmemory, shorten keep, or see to the queues and dead letters that are named.";

/** For one primary, by its INFO. `use` is of the whole namespace. */
export function judgeMemory(info: Record<string, string>, use: MemoryUse | undefined): Omit<Finding, "check"> {
  const limit = Number(info.maxmemory);
  const used = `${info.used_memory_human ?? "An unknown amount"} in use${limit ? `, of ${info.maxmemory_human}` : ""}.`;
  const summary = use === undefined ? used : `${used} ${partsText(use)} ${growthText(use)}`;
  const freeShare = Math.min(limit ? 1 - Number(info.used_memory) / limit : 1, use?.freeShare ?? 1);
  if (freeShare <= 0) return { level: "problem", summary, advice: ADVICE };
  const endsSoon = use?.growth !== undefined && use.growth.observedFor >= TREND && use.growth.lasts < SOON;
  return freeShare < NEARLY_FULL || endsSoon ? { level: "warning", summary, advice: ADVICE } : { level: "ok", summary };
}

function partsText({ parts }: MemoryUse): string {
  if (parts === undefined) return "To see what takes it, allow this user MEMORY USAGE.";
  const total = parts.reduce((sum, [, bytes]) => sum + bytes, 0);
  const named = parts.slice(0, NAMED_PARTS).filter(([, bytes]) => bytes > total / 100);
  const list = named.map(([name, bytes]) => `${name} ${formatSize(bytes)}`).join(", ");
  return `This namespace takes ${formatSize(total)}${list && `: ${list}`}.`;
}

function growthText({ growth }: MemoryUse): string {
  if (growth === undefined) return "No growth has been seen lately.";
  const rate = `At the rate of the last ${roughly(growth.observedFor)}, ${formatSize(growth.bytesPerDay)} a day`;
  return `${rate}, the rest lasts ${roughly(growth.lasts)}.`;
}

function roughly(ms: number): string {
  const [unit, length] = Object.entries(UNITS).find(([, each]) => ms >= 2 * each) ?? ["second", 1000];
  return new Intl.NumberFormat("en", { style: "unit", unit, unitDisplay: "long" }).format(Math.round(ms / length));
}
