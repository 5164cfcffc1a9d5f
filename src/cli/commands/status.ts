import type { Command } from "commander";
import {
  type Guard,
  inspectKey,
  type Key,
  keyText,
  parseKey,
  runsOf,
  type ScheduleState,
  usesOf,
} from "../../core/index.js";
import { withGuard } from "../connection.js";
import { examples } from "../help.js";
import { jsonText, printJson, printLine, wantsJson } from "../output.js";
import { resetAdvice } from "../reset-advice.js";
import { type Cell, printTable } from "../table.js";

export function addStatus(program: Command): void {
  program
    .command("status")
    .description("Show the schedules and what is running, crashed or held, or one key in full")
    .argument("[key]", "a key, or a schedule's name", parseKey)
    .addHelpText(
      "after",
      examples(
        ["What is running or stuck?", "onceguard status"],
        ["Has order 4711 run?", "onceguard status order-4711 --json | jq -r .once.status"],
      ),
    )
    .action((key: Key | undefined, _, command: Command) =>
      withGuard(command, (guard) =>
        key === undefined ? showAll(guard, wantsJson(command)) : showKey(guard, key, command),
      ),
    );
}

async function showAll(guard: Guard, json: boolean): Promise<void> {
  const [leases, schedules] = await Promise.all([
    sorted(guard.leases(), ({ kind, key }) => `${kind} ${key}`),
    sorted(guard.schedule.list(), ({ name }) => name),
  ]);
  if (json) return printJson({ leases, schedules });

  const rows = leases.flatMap(({ kind, key, holders, waiting }) =>
    holders.map((held) => [kind, key, held.status, held.startedAt, held.fence, waiting, held.who, held.progress]),
  );
  if (rows.length === 0) await printLine("Nothing is running, crashed or held.");
  else await printTable([["KIND", "KEY", "STATUS", "STARTED", "FENCE", "WAITING", "WHO", "PROGRESS"], ...rows]);

  if (schedules.length === 0) return;
  await printLine("");
  await printTable([["SCHEDULE", "WHEN", "STATUS", "NEXT", "LAST RUN", "SKIPPED"], ...schedules.map(scheduleRow)]);
}

async function sorted<T>(items: AsyncIterable<T>, nameOf: (item: T) => string): Promise<T[]> {
  const named: { name: string; item: T }[] = [];
  for await (const item of items) named.push({ name: nameOf(item), item });
  return named.sort((a, b) => (a.name < b.name ? -1 : 1)).map(({ item }) => item);
}

function scheduleRow(schedule: ScheduleState): Cell[] {
  const { name, every, cron, timezone, status, paused, nextTick, lastRun, skipped } = schedule;
  const when = every ? `every ${every}` : `${cron} ${timezone}`;
  const last = lastRun && `${lastRun.outcome} ${lastRun.finishedAt}`;
  return [name, when, paused ? `${status}, paused` : status, nextTick, last, skipped];
}

async function showKey(guard: Guard, key: Key, command: Command): Promise<void> {
  const state = await inspectKey(guard, key);
  if (wantsJson(command)) return printJson({ key: keyText(key), ...state });

  const uses = usesOf(state);
  if (uses.length === 0) return printLine(`${keyText(key)} is free: it is not running, and no run is remembered.`);
  const fields = uses.flatMap((use) => [[""], ...Object.entries(use).flatMap(fieldRow)]);
  await printTable([["key", keyText(key)], ...fields]);
  const advice = resetAdvice(command, key, runsOf(state));
  if (advice.length > 0) await Promise.all(["", ...advice].map(printLine));
}

function fieldRow([name, value]: [string, unknown]): Cell[][] {
  if (value === undefined) return [];
  const label = name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  return [[label, typeof value === "object" ? jsonText(value) : String(value)]];
}
