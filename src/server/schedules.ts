// Schedules from the configuration. A run is one call to an address, and lasts until that answers.
import { setTimeout as sleep } from "node:timers/promises";
import { fingerprintOf, messageOf, type ScheduleJob } from "../core/index.js";
import type { ScheduleConfig } from "./config/schema.js";
import type { Context } from "./context.js";
import { Target, TargetFailure } from "./target.js";

/** How long a run waits for a target that cannot be reached, so that a restart of it does not cost the day's run. */
const PATIENCE = 60_000;
const RETRY_PAUSE = 500;

export async function startSchedule(name: string, config: ScheduleConfig, context: Context): Promise<ScheduleJob> {
  const { guard, log, metrics, openCalls } = context;
  const { method } = config;
  const target = new Target(config.call, config.timeout);

  async function call(request: Parameters<Target["send"]>[0]): Promise<void> {
    const lastTryAt = performance.now() + Math.min(PATIENCE, config.timeout) - RETRY_PAUSE;
    for (;;) {
      try {
        return await target.send(request);
      } catch (error) {
        const isUnsent = error instanceof TargetFailure && error.isUnsent;
        if (!isUnsent || performance.now() > lastTryAt || request.signal.aborted || openCalls.isDraining) throw error;
      }
      await sleep(RETRY_PAUSE);
    }
  }

  return guard.schedule(name, config.options, async ({ tick, fence, signal }) => {
    const headers = {
      "idempotency-key": fingerprintOf([guard.namespace, "schedule", name, tick]),
      "onceguard-tick": tick.toISOString(),
      "onceguard-fence": fence,
      ...(method !== "GET" && { "content-type": "application/json" }),
      ...config.headers,
    };
    const body = method === "GET" ? undefined : (config.body ?? JSON.stringify({ schedule: name, tick, fence }));
    try {
      await call({ method, headers, body, signal });
      metrics.scheduleCalls.add(name, "completed");
      log.debug({ schedule: name, tick }, "A schedule's call succeeded.");
    } catch (error) {
      metrics.scheduleCalls.add(name, "failed");
      log.warn({ schedule: name, tick }, messageOf(error));
      throw error;
    }
  });
}
