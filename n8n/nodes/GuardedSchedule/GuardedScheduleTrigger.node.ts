import {
  type IExecuteFunctions,
  type INodeType,
  type INodeTypeDescription,
  type ITriggerFunctions,
  type ITriggerResponse,
  NodeConnectionTypes,
  NodeOperationError,
  type NodeOutput,
} from "n8n-workflow";
import { checkScheduleOptions } from "../../../src/core/index.js";
import { DURATION_HINT, leaseOption, optionsFor, sharedNameOption } from "../../shared/properties.js";
import { testRedis } from "../../shared/redis.js";
import { arriving, triggering } from "../../shared/triggering.js";
import { nameProperty } from "./name.js";
import { runTicks, scheduleOptions } from "./ticks.js";

export class GuardedScheduleTrigger implements INodeType {
  description: INodeTypeDescription = {
    displayName: "Guarded Schedule Trigger",
    name: "guardedScheduleTrigger",
    icon: { light: "file:../../icons/schedule.svg", dark: "file:../../icons/schedule.dark.svg" },
    group: ["trigger", "schedule"],
    version: 1,
    subtitle: '={{ $parameter.timing === "cron" ? $parameter.cron : "every " + $parameter.every }}',
    description: "Starts the workflow on a schedule, but never while its last execution is still going",
    eventTriggerDescription: "",
    activationMessage: "The workflow now runs on its schedule, one execution at a time.",
    defaults: { name: "Guarded Schedule Trigger" },
    inputs: [],
    outputs: [NodeConnectionTypes.Main],
    credentials: [{ name: "onceguardRedisApi", required: true, testedBy: "testRedis" }],
    properties: [
      {
        displayName: "Run",
        name: "timing",
        type: "options",
        noDataExpression: true,
        default: "every",
        options: [
          { name: "At an Interval", value: "every" },
          { name: "On a Cron Expression", value: "cron" },
        ],
      },
      {
        displayName: "Every",
        name: "every",
        type: "string",
        default: "5m",
        required: true,
        hint: DURATION_HINT,
        displayOptions: { show: { timing: ["every"] } },
      },
      {
        displayName: "Cron Expression",
        name: "cron",
        type: "string",
        default: "",
        required: true,
        placeholder: "e.g. 30 8 * * 1-5",
        hint: "[second] minute hour day month weekday, in the workflow's time zone",
        displayOptions: { show: { timing: ["cron"] } },
      },
      nameProperty,
      optionsFor(undefined, [
        {
          displayName: "After a Crash",
          name: "onCrash",
          type: "options",
          default: "retry",
          options: [
            { name: "Go On With the Next Tick", value: "retry" },
            { name: "Hold for a Person", value: "hold" },
          ],
        },
        {
          displayName: "After Downtime",
          name: "missed",
          type: "options",
          default: "skip",
          options: [
            { name: "Skip the Missed Ticks", value: "skip" },
            { name: "Run Once for Them", value: "latest" },
          ],
        },
        leaseOption,
        {
          displayName: "If the Last Run Is Still Going",
          name: "overlap",
          type: "options",
          default: "skip",
          options: [
            { name: "Skip the Tick", value: "skip" },
            { name: "Run as Soon as It Ends", value: "queue" },
          ],
        },
        sharedNameOption,
        {
          displayName: "Time Zone",
          name: "timezone",
          type: "string",
          default: "",
          placeholder: "e.g. Europe/Berlin",
          description: "For the cron expression, if it differs from the workflow's",
          displayOptions: { show: { "/timing": ["cron"] } },
        },
      ]),
    ],
  };

  methods = { credentialTest: { testRedis } };

  async trigger(this: ITriggerFunctions): Promise<ITriggerResponse> {
    return triggering(this, (launcher) => runTicks(this, launcher));
  }

  async execute(this: IExecuteFunctions): Promise<NodeOutput> {
    return arriving(this, {
      sample: async () => {
        await checkScheduleOptions(scheduleOptions(this, (name) => this.getNodeParameter(name, 0)));
        return [{ tick: new Date().toISOString(), attempt: 1, fence: 0 }];
      },
      retake: async () => {
        throw new NodeOperationError(this.getNode(), "Not retried: it could overlap the schedule's next run", {
          description: 'Wait for the next tick, or use the "Run Now" operation of the Guarded Schedule node.',
        });
      },
    });
  }
}
