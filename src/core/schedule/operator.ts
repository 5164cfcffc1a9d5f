import type { Result } from "../engine/operation.js";
import { scanPartitions } from "../engine/scan.js";
import { invalid, shown } from "../errors.js";
import { ownersResult, renewByHand } from "../lease/by-hand.js";
import { LEASE_STATUSES, resetOutcome, seenRules } from "../lease/reset.js";
import { newToken, storedToken } from "../lease/token.js";
import { flag, optional, optionsReader, type Rule } from "../options.js";
import type { Session } from "../session.js";
import { OPERATOR, scheduleField } from "./programs.js";
import type { Schedule, ScheduleOutcome } from "./types.js";
import { scheduleState } from "./view.js";

const seenAtRule: Rule<number> = (given, name) => {
  const time = typeof given === "string" ? Date.parse(given) : Number.NaN;
  if (Number.isFinite(time)) return time;
  throw invalid(`${name} must be the time that \`inspect\` gave; got ${shown(given)}.`);
};

const readRemove = optionsReader("remove", { seenAt: optional(seenAtRule) });
const readReset = optionsReader("reset", seenRules(LEASE_STATUSES));
const readRelease = optionsReader("release", { hold: flag() });

/** The operations that any process can take, whether or not it runs the schedule. */
export function scheduleOperator(session: Session): Pick<Schedule, keyof Schedule> {
  function run(verb: string, name: string, fields?: object, token?: string): Promise<Result> {
    const params = session.params({ action: `schedule.${verb}`, ...fields });
    const key = scheduleField(name);
    return session.engine.run(OPERATOR, { key, token, params, order: key });
  }

  async function change<Status extends string>(
    verb: string,
    name: string,
    fields?: object,
  ): Promise<ScheduleOutcome<Status>> {
    const { outcome, resent } = await run(verb, name, fields, newToken());
    return { status: (verb === "remove" && outcome === "absent" && resent ? "removed" : outcome) as Status };
  }

  async function end(verb: string, name: string, token: string, outcome: string): Promise<void> {
    ownersResult(
      await run(verb, name, { operation: "schedule.end", outcome }, storedToken(token)),
      scheduleField(name),
    );
  }

  return {
    renew: async (name, token, options) => renewByHand(session, scheduleField(name), token, options),

    async complete(name, token) {
      await end("complete", name, token, "completed");
      return { status: "completed" };
    },

    async release(name, token, options) {
      const { hold } = readRelease(options);
      await end("release", name, token, hold ? "held" : "failed");
      return { status: hold ? "held" : "released" };
    },

    async inspect(name) {
      const { outcome, detail } = await run("inspect", name);
      return outcome === "absent" ? { name, status: "absent" } : scheduleState(detail);
    },

    async *list() {
      const seen = new Set<string>();
      for await (const page of scanPartitions(session, OPERATOR, { action: "schedule.list" })) {
        for (const state of page.map(scheduleState)) {
          // A scan may meet a field twice.
          if (seen.size < seen.add(state.name).size) yield state;
        }
      }
    },

    reset: async (name, options) => resetOutcome(await run("reset", name, readReset(options), newToken())),
    pause: (name) => change("pause", name),
    resume: (name) => change("resume", name),
    runNow: (name) => change("run-now", name),
    remove: async (name, options) => change("remove", name, readRemove(options)),
  };
}
