import { existsSync, readFileSync } from "node:fs";
import type { AuditEvent } from "../../src/index.js";
import type { Seat } from "./clients.js";
import type { Effect, Span } from "./faults.js";

interface Entry {
  id: string;
  who: string;
  seat: number;
  /** When its process was killed, if it was. */
  diedAt?: number;
  kind: string;
  key: string;
  lease: number;
  limit?: number;
  keep?: number;
  hold?: boolean;
  /** Its guard was connected for this one call. */
  isNewcomer?: boolean;
}

export interface Call extends Entry {
  verb: "run" | "claim" | "renew" | "complete" | "release" | "add" | "take" | "start" | "connect";
  invoked: number;
  /** Absent if its process was killed first. */
  returned?: number;
  result: "succeeded" | "failed" | "unknown";
  status?: string;
  /** A once key's result: the id of the run that made it. */
  answer?: string;
  code?: string;
  message?: string;
  wait?: number;
  eventId?: string;
  /** The run that it started, or that it is a step of. */
  run?: Run;
}

export interface Run extends Entry {
  fence: number;
  attempt?: number;
  started: number;
  /** Nothing renews its lease. */
  isByHand?: boolean;
  /** The last moment at which it is known to have trusted its lease. */
  trustedAt?: number;
  ended?: number;
  endedTrusted?: boolean;
  threw?: boolean;
  wasRefused?: boolean;
  tick?: number;
  /** The ids of the calls that added them. */
  values?: string[];
  /** The call that started it and ends it. A run by hand, a tick and a delivery have none. */
  call?: Call;
}

export interface InjectedFault extends Span, Effect {
  name: string;
  /** Absent for a fault of the servers. */
  seat?: number;
}

export interface History {
  calls: Call[];
  runs: Run[];
  warnings: { who: string; time: number; code: string; message: string }[];
  faults: InjectedFault[];
  /** When a client did not get to run, apart from its blocks. */
  stalls: (Span & { seat: number })[];
  /** When the process that has the proxies did not, so that every link stood still. */
  linkStalls: Span[];
  /** Absent for a guard that has no log. */
  audit?: { events: AuditEvent[]; gaps: number };
  /** When the last fault was mended. */
  healedAt: number;
  lostUpdates: string[];
  /** What went wrong with the clients themselves. */
  incidents: string[];
}

export function readClients(seats: Seat[]): Pick<History, "calls" | "runs" | "warnings" | "stalls"> {
  const history = { calls: [], runs: [], warnings: [], stalls: [] };
  for (const { index: seat, lives } of seats) {
    for (const { who, file, endedAt: diedAt } of lives.filter(({ file }) => existsSync(file))) {
      const entries = new Map();
      // What follows the last line break was cut short by SIGKILL, so its writer never went on.
      for (const line of readFileSync(file, "utf8").split("\n").slice(0, -1)) {
        const { event, ...fields } = JSON.parse(line);
        if (event === "warning") history.warnings.push({ who, ...fields });
        else if (event === "stall") history.stalls.push({ seat, ...fields });
        else if (event === "return" || event === "update") Object.assign(entries.get(fields.id), fields);
        else {
          const entry = Object.assign(fields, { who, seat, diedAt });
          entries.set(entry.id, entry);
          if (event === "call")
            history.calls.push(Object.assign(entry, { result: "unknown", run: entries.get(entry.run) }));
          else history.runs.push(Object.assign(entry, { call: entries.get(entry.call) }));
          if (entry.call) entry.call.run = entry;
        }
      }
    }
  }
  return history;
}

export function groupBy<T>(items: T[], nameOf: (item: T) => string) {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const name = nameOf(item);
    const group = groups.get(name);
    if (group) group.push(item);
    else groups.set(name, [item]);
  }
  return groups;
}

export const keyOf = ({ kind, key }: { kind: string; key: string }) => `${kind}:${key}`;

/** For each run, the first to start of those of its key with a higher fence. */
export function successorsOf(runs: Run[]) {
  const successors = new Map<Run, Run | undefined>();
  for (const ofKey of groupBy(runs, keyOf).values()) {
    let first: Run | undefined;
    for (const run of ofKey.sort((a, b) => b.fence - a.fence)) {
      successors.set(run, first);
      if (first === undefined || run.started < first.started) first = run;
    }
  }
  return successors;
}

export const overlaps = (span: Span, from: number, to: number) => span.from <= to && span.to >= from;

/** The faults that could touch this client between two moments. */
export function faultsDuring({ faults }: History, seat: number, from: number, to: number) {
  return faults.filter((fault) => (fault.seat ?? seat) === seat && overlaps(fault, from, to));
}
