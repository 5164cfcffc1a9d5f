import {
  type IExecuteFunctions,
  type INodeExecutionData,
  type INodeType,
  type INodeTypeDescription,
  NodeConnectionTypes,
} from "n8n-workflow";
import { type Guard, LEASE_STATUSES, type ResetOptions } from "../../../src/core/index.js";
import { eachSettled } from "../../shared/each-settled.js";
import { answered, route } from "../../shared/items.js";
import type { ScopeOptions } from "../../shared/keys.js";
import { optionsFor, seenProperties, sharedNameOption } from "../../shared/properties.js";
import { testRedis, withGuard } from "../../shared/redis.js";
import { resetSeen } from "../../shared/reset.js";
import { nameProperty, scheduleName } from "./name.js";

async function operate(context: IExecuteFunctions, { schedule }: Guard, index: number): Promise<object> {
  const operation = context.getNodeParameter("operation", 0) as "inspect" | "reset" | "pause" | "resume" | "runNow";
  const options = context.getNodeParameter("options", index, {}) as ScopeOptions;
  const name = scheduleName(context, context.getNodeParameter("name", index), options);
  if (operation === "reset") return resetSeen(context, index, (seen: ResetOptions) => schedule.reset(name, seen));
  if (operation !== "inspect") return schedule[operation](name);
  const state = await schedule.inspect(name);
  return { ...state, fence: ("run" in state && state.run?.fence) || null };
}

export class GuardedSchedule implements INodeType {
  description: INodeTypeDescription = {
    displayName: "Guarded Schedule",
    name: "guardedSchedule",
    icon: { light: "file:../../icons/schedule.svg", dark: "file:../../icons/schedule.dark.svg" },
    group: ["transform"],
    version: 1,
    subtitle: '={{ { inspect: "get status", runNow: "run now" }[$parameter.operation] ?? $parameter.operation }}',
    description: "Runs a workflow on a schedule that never overlaps, and shows or resets that schedule",
    defaults: { name: "Guarded Schedule" },
    inputs: [NodeConnectionTypes.Main],
    outputs: [NodeConnectionTypes.Main],
    usableAsTool: true,
    credentials: [{ name: "onceguardRedisApi", required: true, testedBy: "testRedis" }],
    properties: [
      {
        displayName: "Operation",
        name: "operation",
        type: "options",
        noDataExpression: true,
        default: "inspect",
        options: [
          {
            name: "Get Status",
            value: "inspect",
            action: "Get the status of a schedule",
            description: "See whether it is running, its last run, its next tick and how many were skipped",
          },
          {
            name: "Pause",
            value: "pause",
            action: "Pause a schedule",
            description: "Start no more runs until resumed",
          },
          {
            name: "Reset",
            value: "reset",
            action: "Reset a schedule",
            description: "End a run that is stuck or held, so that the next can start",
          },
          {
            name: "Resume",
            value: "resume",
            action: "Resume a schedule",
            description: "Start runs again after a pause",
          },
          {
            name: "Run Now",
            value: "runNow",
            action: "Run a schedule now",
            description: "Start one extra run as soon as none is going",
          },
        ],
      },
      nameProperty,
      ...seenProperties(LEASE_STATUSES),
      optionsFor(undefined, [sharedNameOption]),
    ],
  };

  methods = { credentialTest: { testRedis } };

  async execute(this: IExecuteFunctions): Promise<INodeExecutionData[][]> {
    return route(this, 1, () =>
      withGuard(this, (guard) =>
        eachSettled(this.getInputData(), async (_, index) => answered(await operate(this, guard, index))),
      ),
    );
  }
}
