import { type IExecuteFunctions, type ITriggerFunctions, NodeOperationError } from "n8n-workflow";
import { parseDuration, type ScheduleOptions } from "../../../src/core/index.js";
import type { ScopeOptions } from "../../shared/keys.js";
import { settleEnded } from "../../shared/parked.js";
import { DEFAULT_LEASE } from "../../shared/properties.js";
import type { Launcher } from "../../shared/triggering.js";
import { scheduleName } from "./name.js";

type Options = ScopeOptions & Omit<ScheduleOptions, "every" | "cron">;

const LONGEST_LOOK_GAP_MS = 10_000;

/** Which trigger node runs each workflow's schedule in this process. */
const owners = new Map<string, string>();

export function scheduleOptions(
  context: ITriggerFunctions | IExecuteFunctions,
  read: (name: string) => unknown,
): ScheduleOptions & { lease: string } {
  const { lease = DEFAULT_LEASE, overlap, missed, onCrash, timezone } = read("options") as Options;
  const timing =
    read("timing") === "cron"
      ? { cron: String(read("cron")), timezone: timezone || context.getTimezone() }
      : { every: String(read("every")) };
  return { ...timing, lease, overlap, missed, onCrash };
}

export async function runTicks(
  context: ITriggerFunctions,
  { guard, launch }: Launcher,
): Promise<{ stop(): Promise<void> }> {
  const name = scheduleName(context, context.getNodeParameter("name"), context.getNodeParameter("options") as Options);
  const options = scheduleOptions(context, (parameter) => context.getNodeParameter(parameter));
  const { lease } = options;
  const node = context.getNode();
  const place = `${context.getWorkflow().id} ${name}`;
  if ((owners.get(place) ?? node.id) !== node.id) {
    throw new NodeOperationError(
      node,
      "Another trigger in this workflow has the same Schedule Name. Give each its own.",
    );
  }

  let starting: { fence: number; adopted(): void } | undefined;
  const job = await guard.schedule(name, options, ({ tick, fence, attempt, handOver }) => {
    const ticket = { kind: "schedule", key: name, token: handOver(), fence, lease, execution: "" } as const;
    const adopted = new Promise<void>((resolve) => {
      starting = { fence, adopted: resolve };
    });
    void launch([{ tick: tick.toISOString(), attempt, fence }], ticket, adopted);
  });
  owners.set(place, node.id);

  // Once an execution has the lease, it must lapse if that worker dies. And a run that parked before n8n was restarted
  // has nobody else to notice its failure.
  async function look(): Promise<void> {
    const state = await guard.schedule.inspect(name);
    if (state.status !== "running" || !state.run?.link) return;
    if (state.run.fence === starting?.fence) starting.adopted();
    await settleEnded(context, guard, [state.run]);
  }
  // A look that fails is made up for by the next, and the schedule itself reports faults of Redis.
  const timer = setInterval(() => look().catch(() => {}), Math.min(parseDuration(lease) / 3, LONGEST_LOOK_GAP_MS));

  return {
    stop() {
      clearInterval(timer);
      owners.delete(place);
      return job.stop();
    },
  };
}
