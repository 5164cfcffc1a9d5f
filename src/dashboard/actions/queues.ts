import type { LetterPage, QueueId } from "../data/types.js";
import { counted } from "../words/text.js";
import type { Action } from "./confirm.js";

/** For one letter by its id, or for all that were dead when this page was read. */
export function letterActions({ kind, name }: QueueId, which: { id: string } | LetterPage): Action[] {
  const isAll = "asOf" in which;
  const shared = {
    subject: name,
    body: { kind, name, ...(isAll ? { ids: "all", asOf: which.asOf } : { ids: [which.id] }) },
  };
  const [suffix, what, each] = isAll
    ? [" all", "every dead letter", `Each of the ${counted(which.total, "letter")} that were here when you looked`]
    : ["", "this dead letter", "It"];
  return [
    {
      ...shared,
      verb: `Replay${suffix}`,
      question: `Replay ${what}?`,
      effect: `${each} goes to the back of the queue and is delivered again, with a fresh count of attempts.`,
      risk: "An attempt that failed may still have had an effect.",
      path: "dead-letters/requeue",
      done: ({ count = 0 }) => `${counted(count, "dead letter")} put back in the queue.`,
    },
    {
      ...shared,
      verb: `Discard${suffix}`,
      question: `Discard ${what}?`,
      effect: `${each} is deleted with its content, and is never delivered.`,
      risk: "This cannot be undone.",
      isDestructive: true,
      path: "dead-letters/discard",
      done: ({ count = 0 }) => `${counted(count, "dead letter")} discarded.`,
    },
  ];
}

export function forgetSink(name: string): Action {
  return {
    verb: "Forget",
    question: "Forget this sink?",
    subject: name,
    effect: "Its place in the audit log is deleted. The file or sheet is left as it is.",
    risk: "If it is started again it exports from the oldest event kept, and so may repeat rows.",
    isDestructive: true,
    path: "sink/remove",
    body: { name },
    done: "The sink is forgotten.",
  };
}
