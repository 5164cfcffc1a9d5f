import { LEASE_STATUSES, resetOutcome, seenRules } from "../lease/reset.js";
import { newToken } from "../lease/token.js";
import { inspectLeases } from "../lease/view.js";
import { optionsReader } from "../options.js";
import type { Session } from "../session.js";
import { LOCK, lockField } from "./claim.js";
import type { Lock } from "./types.js";

const readReset = optionsReader("reset", seenRules(LEASE_STATUSES));

export function lockOperator(session: Session): Pick<Lock, "inspect" | "reset"> {
  const { engine } = session;
  return {
    async inspect(key) {
      const { holders, waiting } = await inspectLeases(session, lockField(key));
      return { status: holders.some(({ status }) => status === "running") ? "running" : "free", holders, waiting };
    },

    async reset(key, options) {
      const params = session.params({ action: "lock.reset", ...readReset(options) });
      return resetOutcome(await engine.run(LOCK, { key: lockField(key), token: newToken(), params }));
    },
  };
}
