// A client's half of the history: one JSON line an event, written before the client goes on, so SIGKILL loses none.
import { openSync, writeSync } from "node:fs";
import { now } from "../common.js";

export class WorkFailed extends Error {
  code = "WORK_FAILED";
}

export function openRecorder(file, who) {
  const descriptor = openSync(file, "a");
  const write = (event) => writeSync(descriptor, `${JSON.stringify(event)}\n`);
  let count = 0;

  return {
    /** Records a call and how it came out. Resolves with its answer, or with undefined if it threw. */
    async call(fields, perform) {
      const id = `${who}:${count++}`;
      write({ event: "call", id, invoked: now(), ...fields });
      try {
        const answer = await perform(id);
        const { status, value } = answer;
        write({ event: "return", id, returned: now(), result: "succeeded", status, answer: value?.id ?? value });
        return answer;
      } catch (error) {
        const result = error.outcomeUnknown ? "unknown" : "failed";
        write({ event: "return", id, returned: now(), result, code: error.code ?? error.name, message: error.message });
      }
    },

    /**
     * Records a run of guarded work. The time is always read before `isTrusted` is asked, so a recorded moment of trust
     * is true even if the process is frozen between the two.
     */
    run(fields, isTrusted) {
      const id = `${who}:${count++}`;
      const trustedNow = () => {
        const time = now();
        return isTrusted() ? { trustedAt: time } : {};
      };
      write({ event: "start", id, started: now(), ...fields, ...trustedNow() });
      return {
        id,
        goOn: () => write({ event: "update", id, ...trustedNow() }),
        end: (how) => write({ event: "update", id, ended: now(), ...how, ...trustedNow(), endedTrusted: isTrusted() }),
      };
    },

    stall: (span) => write({ event: "stall", ...span }),
    warning: ({ code, message }) => void write({ event: "warning", time: now(), code, message }),
  };
}
