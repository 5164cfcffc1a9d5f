import type { LeaseView, OnceState } from "../data/types.js";
import type { Action } from "./confirm.js";

export const STILL_RUNNING =
  "Its lease has not run out, so the run may still be going. It is told to stop only at its next renewal, so a second run could overlap it.";

/** A key's text is JSON if it begins like JSON; any other stands for itself. */
function keyOf(text: string): unknown {
  return /^["[]/.test(text) ? JSON.parse(text) : text;
}

/** `text` is the key as listings spell it, and `key` the same as the API gave it, where it did. */
export function onceActions(text: string, state: OnceState, key = keyOf(text)): Action[] {
  if (state.status === "free") return [];
  const reset = { subject: text, path: "once/reset" };
  const seen = { key, fence: state.fence, status: state.status };
  const free = {
    ...reset,
    body: seen,
    done: "The key is free. Its next caller will run the work.",
  };
  const next =
    "The next caller with this key runs the work. Onceguard does not start it, so send the event or run the workflow again.";
  const markDone: Action = {
    ...reset,
    verb: "Mark done",
    question: "Mark this key as done?",
    effect: "The key is recorded as finished, with no result. Later callers are skipped as duplicates.",
    risk: "If the work did not take effect, nothing will run it now.",
    body: { ...seen, to: "done" },
    done: "The key is marked done.",
  };

  switch (state.status) {
    case "held": {
      const risk = "The last run may have done its work before it stopped. If it did, the work will be done twice.";
      return [{ ...free, verb: "Allow retry", question: "Let this key run again?", effect: next, risk }, markDone];
    }
    case "running":
      return [
        {
          ...free,
          verb: "Reset",
          question: "Take this key from its run?",
          effect: next,
          risk: STILL_RUNNING,
          isDestructive: true,
        },
      ];
    case "done": {
      const risk = "This work has finished once already. Its stored result is deleted.";
      return [
        { ...free, verb: "Reset", question: "Forget that this key ran?", effect: next, risk, isDestructive: true },
      ];
    }
    default:
      return [markDone];
  }
}

export function lockActions(text: string, { status, fence }: LeaseView, key = keyOf(text)): Action[] {
  return [
    {
      verb: "Release",
      question: "Take this lock from its holder?",
      subject: text,
      effect: "This holder is removed, and the first in line gets the lock.",
      risk: status === "running" ? STILL_RUNNING : undefined,
      isDestructive: status === "running",
      path: "lock/reset",
      body: { key, fence, status },
      done: "The lock is released.",
    },
  ];
}
