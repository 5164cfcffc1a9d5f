// The audit log's actions and outcomes, and the states of keys, in an operator's words.
import type { AuditEvent } from "../data/types.js";
import { capital, counted } from "./text.js";

/** Each tone has a colour and a shape of its own. */
export type Tone = "good" | "active" | "skipped" | "warning" | "bad" | "plain";

export interface Wording {
  tone: Tone;
  label: string;
  reason?: string | undefined;
}

type Table = Map<string, Wording>;

function table(rows: Record<string, [tone: Tone, label: string, reason?: string]>): Table {
  return new Map(Object.entries(rows).map(([name, [tone, label, reason]]) => [name, { tone, label, reason }]));
}

/** By "action outcome", "feature outcome" or "outcome"; the first that is present counts. */
const EVENTS = table({
  claimed: ["active", "Started"],
  recovered: ["warning", "Restarted", "the run before it crashed"],
  completed: ["good", "Completed"],
  duplicate: ["skipped", "Skipped", "already ran"],
  running: ["skipped", "Skipped", "another run was still going"],
  mismatch: ["warning", "Refused", "same key, different content"],
  failed: ["bad", "Failed"],
  held: ["warning", "Held", "a person has to decide"],
  lost: ["bad", "Too late", "this run had lost its lease, so its ending was not recorded"],
  expired: ["plain", "Cleared", "its owner crashed and nothing came for it"],
  freed: ["plain", "Reset", "freed by hand"],
  "marked-done": ["good", "Marked done", "by hand"],
  changed: ["plain", "Not reset", "it was no longer as the person had seen it"],
  deferred: ["plain", "Waiting", "its work is running elsewhere"],
  dead: ["bad", "Gave up", "now a dead letter"],
  requeued: ["plain", "Replayed", "dead letter put back in its queue"],
  discarded: ["plain", "Discarded", "dead letter deleted"],
  returned: ["plain", "Put back", "its consumer stopped"],
  refused: ["bad", "Refused", "the backlog was full"],
  "data-lost": ["bad", "Data lost", "Redis forgot records, so finished work can run again"],
  restored: ["plain", "Restored", "from a backup; work that finished after it can run again"],
  erased: ["plain", "Erased", "its result, link and fingerprint were removed"],
  "once failed": ["bad", "Failed", "the next caller may try again"],
  "once.claim held": ["skipped", "Skipped", "held until a person decides"],
  "lock claimed": ["active", "Locked"],
  "lock recovered": ["warning", "Locked", "the holder before it crashed"],
  "lock released": ["good", "Unlocked"],
  "lock failed": ["bad", "Failed", "the lock was given back"],
  "lock busy": ["skipped", "Skipped", "the lock was taken"],
  "lock queued": ["plain", "Waiting", "in line for the lock"],
  "schedule skipped": ["skipped", "Skipped", "the last run had not ended"],
  "schedule missed": ["warning", "Missed", "no process was running the schedule"],
  "schedule queued": ["plain", "Queued", "runs when the present run ends"],
  "schedule requested": ["plain", "Requested", "one extra run"],
  "schedule.start changed": ["plain", "Changed", "new timing"],
  "schedule.start joined": ["plain", "Joined", "a process began running the schedule"],
  "route added": ["plain", "Received"],
  "route duplicate": ["skipped", "Skipped", "already received"],
  "route completed": ["good", "Delivered"],
  "route failed": ["bad", "Failed", "will be tried again"],
  "list failed": ["bad", "Failed", "will be tried again"],
  "gather failed": ["bad", "Failed", "will be tried again"],
  "gather duplicate": ["skipped", "Skipped", "already added"],
  "track added": ["active", "Started", "marked in progress"],
  "track duplicate": ["skipped", "Skipped", "already completed"],
  "track running": ["skipped", "Skipped", "already in progress"],
  "track found": ["plain", "Checked", "found"],
  "track absent": ["plain", "Checked", "not found"],
  "sink claimed": ["plain", "Exporting"],
});

const STATES = table({
  free: ["plain", "No record"],
  running: ["active", "Running"],
  crashed: ["bad", "Crashed"],
  held: ["warning", "Held"],
  done: ["good", "Done"],
  completed: ["good", "Completed"],
  failed: ["bad", "Failed"],
  ok: ["good", "OK"],
  warning: ["warning", "Warning"],
  problem: ["bad", "Problem"],
});

export const FEATURES = new Map([
  ["once", "Run once"],
  ["lock", "Lock"],
  ["schedule", "Schedule"],
  ["route", "Route"],
  ["list", "List"],
  ["gather", "Gather"],
  ["track", "Tracker"],
  ["sink", "Sink"],
  ["namespace", "Redis"],
]);

export function featureOf(action: string): string {
  return action.split(".", 1)[0] as string;
}

export function featureName(action: string): string {
  const feature = featureOf(action);
  return FEATURES.get(feature) ?? capital(feature);
}

/** A word from a newer release is shown as it is. */
export function stateWording(status: string): Wording {
  return STATES.get(status) ?? { tone: "plain", label: capital(status) };
}

export function eventWording({ action, outcome, attempt = 1, count = 1, detail }: AuditEvent): Wording {
  const feature = featureOf(action);
  const wording =
    EVENTS.get(`${action} ${outcome}`) ??
    EVENTS.get(`${feature} ${outcome}`) ??
    EVENTS.get(outcome) ??
    stateWording(outcome);
  const notes = [
    wording.reason,
    attempt > 1 && wording.tone !== "skipped" && `attempt ${attempt}`,
    count > 1 && counted(count, feature === "schedule" ? "tick" : "value"),
    detail?.status !== undefined && `status ${detail.status}`,
  ];
  return { ...wording, reason: notes.filter(Boolean).join(" · ") };
}
