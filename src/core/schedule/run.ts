import type { Engine } from "../engine/engine.js";
import { messageOf, OnceguardError, shown } from "../errors.js";
import type { HandlerCall } from "../handler-call.js";
import { splitField } from "../key.js";
import { LeaseContext } from "../lease/context.js";
import { type Holder, leaseLost } from "../lease/holder.js";
import type { Plan } from "./plan.js";
import { TICK } from "./programs.js";
import type { ScheduleWork, TickContext } from "./types.js";

class RunContext extends LeaseContext implements TickContext {
  readonly tick: Date;
  readonly handOver: () => string;

  constructor(holder: Holder, tick: number) {
    super(holder);
    this.tick = new Date(tick);
    this.handOver = () => holder.handOver();
  }
}

/** Does the work of one tick and records how it went. Never rejects. Resolves to whether another tick is queued. */
export async function runTick(
  engine: Engine,
  plan: Plan,
  holder: Holder,
  tick: number,
  work: ScheduleWork,
  call: HandlerCall,
): Promise<boolean> {
  let ending = plan.complete;
  try {
    // Other work may have kept the event loop since the tick was granted.
    if (!holder.isTrusted) throw leaseLost(holder.key);
    await call.start(work, new RunContext(holder, tick), undefined);
  } catch (cause) {
    ending = plan.settings.onCrash === "hold" && holder.isAsGoodAsCrashed(cause) ? plan.hold : plan.fail;
    const message = `A run of schedule ${shown(splitField(holder.key)[1])} failed: ${messageOf(cause)}`;
    engine.warn(new OnceguardError("HANDLER_FAILED", message, { cause }));
  }
  call.end();
  if (holder.isHandedOver) return false;
  try {
    const { outcome, resent, detail } = await holder.finish(TICK, ending);
    if (outcome === "lost" && !resent) engine.warn(leaseLost(holder.key));
    return Number(detail) === 1;
  } catch (error) {
    engine.warn(error);
    return false;
  }
}
