// Copies of the built library with one safeguard taken out. A checker that passes one of these proves nothing.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Rule } from "./checks/index.js";
import { LIBRARY, type RoundPlan } from "./round.js";

export interface Mutant {
  name: string;
  kind: string;
  edits: [from: string, to: string][];
  breaks: Rule;
  /** Where the safeguard matters only under faults. */
  plan?: Partial<RoundPlan>;
}

export const mutants: Mutant[] = [
  {
    name: "once ends a lease without the owner check",
    kind: "once",
    edits: [["if owner == token and flags ~= SURRENDERED then", "if true then"]],
    breaks: "replaced owner",
  },
  {
    name: "a lock is released without the owner check",
    kind: "lock",
    edits: [
      ["if owner == token and #stored ==", "if #stored =="],
      ["local holder = lock and lock.byToken[token]", "local holder = lock and select(2, next(lock.byToken))"],
    ],
    breaks: "replaced owner",
  },
  {
    name: "a lease is renewed without the owner check",
    kind: "lock",
    edits: [["local lease = field.byToken[token]", "local token, lease = next(field.byToken)"]],
    breaks: "replaced owner",
  },
  {
    name: "a schedule's run is ended without the owner check",
    kind: "schedule",
    edits: [
      [
        "local lease, outcome = loadLease(key), params.outcome",
        "local lease, outcome = loadLease(key), params.outcome token = lease and lease.token",
      ],
    ],
    breaks: "replaced owner",
  },
  {
    name: "a list's value is acknowledged without the owner check",
    kind: "list",
    edits: [["if stored and owner == token then", "if stored then token = owner"]],
    breaks: "replaced owner",
  },
  {
    name: "a change counts before a replica has it",
    kind: "once",
    edits: [["if (!program.waitsForReplicas) return answer;", "return answer;"]],
    breaks: "finished work",
    plan: { setup: "sentinel", faults: /planned/ },
  },
  {
    name: "a lock admits one more than its limit",
    kind: "lock",
    edits: [["return limit - running", "return limit + 1 - running"]],
    breaks: "one owner",
  },
  {
    name: "a crashed owner keeps its key",
    kind: "once",
    edits: [["if lease.deadline > now then return 'running' end", "if true then return 'running' end"]],
    breaks: "freed in time",
  },
  {
    name: "some batches are not logged",
    kind: "lock",
    edits: [["if events > eventsBefore then --", "if events > eventsBefore and events % 50 > 0 then --"]],
    breaks: "audit log",
  },
  {
    name: "a gather forgets a value that joins a batch",
    kind: "gather",
    edits: [["if not (line and append(q, line, id, #payload, timing, params)) then", "if not line then"]],
    breaks: "nothing lost",
  },
  {
    name: "a gather puts a new value first",
    kind: "gather",
    edits: [["job.parts .. ' ' .. id,", "id .. ' ' .. job.parts,"]],
    breaks: "order",
  },
];

/** Writes the mutant into `folder`, and returns its path. */
export function mutate({ edits }: Mutant, folder: string) {
  let source = readFileSync(LIBRARY, "utf8");
  for (const [from, to] of edits) {
    if (!source.includes(from)) throw new Error(`The built library must have this text: ${from}`);
    // The renewal thread's script has its own copy of the engine.
    source = source.replaceAll(from, to);
  }
  const file = join(folder, "mutant.cjs");
  writeFileSync(file, source);
  return file;
}
