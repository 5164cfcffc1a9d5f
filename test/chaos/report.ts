import { mustKeepLease } from "./checks/kept.js";
import { LEASE } from "./common.js";
import { faultsDuring, groupBy } from "./history.js";
import type { playRound } from "./round.js";

type Round = Awaited<ReturnType<typeof playRound>>;

/** Counts by name, which can be added up over rounds. */
export function tally({ history, violations, refusals }: Round, counts = {}) {
  const { calls, runs, faults, linkStalls, audit } = history;
  const add = (name: string, count = 1) => {
    counts[name] = (counts[name] ?? 0) + count;
  };
  add("calls", calls.length);
  for (const { result, kind, code, isNewcomer } of calls) {
    add(`calls: ${result}`);
    add(`calls: ${kind}`);
    if (isNewcomer) add("calls: on a new connection");
    if (code) add(`errors: ${code}`);
  }
  add("runs", runs.length);
  for (const run of runs) {
    const { kind, seat, started, ended, endedTrusted, call } = run;
    const wasBlocked =
      ended - started > LEASE && faultsDuring(history, seat, started, ended).some(({ isBlock }) => isBlock);
    if (wasBlocked && mustKeepLease(run, history)) add("runs: had to keep their lease through a block");
    add(`runs: ${kind}`);
    if (ended === undefined) add("runs: killed");
    else if (call && !endedTrusted) add("runs: outlived their lease");
  }
  add("faults", faults.length);
  for (const { name } of faults) add(`faults: ${name}`);
  add("stalls of every link", linkStalls.length);
  add("audit events", audit?.events.length ?? 0);
  add("writes that the resource refused", refusals);
  add("violations", violations.length);
  return counts as Record<string, number>;
}

/** Each kind of violation, with its first example and the faults of the round. */
export function describeViolations({ violations, history, folder }: Round) {
  if (violations.length === 0) return "";
  const brief = (name: string, value: { id?: string }) => (name === "run" || name === "call" ? value?.id : value);
  const kinds = [...groupBy(violations, ({ rule, problem }) => `${rule}: ${problem}`)].flatMap(([name, found]) => [
    `${found.length} × ${name}`,
    ...found[0].evidence.map((entry) => `    ${JSON.stringify(entry, brief)}`),
  ]);
  const faults = history.faults.map(
    ({ name, seat, from, to }) => `    ${from.toFixed(0)} to ${to.toFixed(0)}: ${name} ${seat ?? ""}`,
  );
  return [...kinds, "Faults:", ...faults, `The history is in ${folder}`].join("\n");
}
