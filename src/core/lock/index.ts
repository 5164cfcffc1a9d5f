import type { Session } from "../session.js";
import { lockByHand } from "./by-hand.js";
import { lockOperator } from "./operator.js";
import { runLocked } from "./run.js";
import type { Lock } from "./types.js";

export function createLock(session: Session): Lock {
  return Object.assign(runLocked(session), lockByHand(session), lockOperator(session));
}
