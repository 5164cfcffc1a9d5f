import {
  type IExecuteFunctions,
  type INodeType,
  type INodeTypeDescription,
  type ITriggerFunctions,
  type ITriggerResponse,
  NodeConnectionTypes,
  type NodeOutput,
} from "n8n-workflow";
import { testRedis, withGuard } from "../../shared/redis.js";
import { arriving, triggering } from "../../shared/triggering.js";
import { type Settings, sources } from "./sources.js";
import { triggerProperties } from "./trigger-properties.js";

function settingsOf(read: (name: string) => unknown): Settings & { source: keyof typeof sources } {
  return Object.fromEntries(triggerProperties.map(({ name }) => [name, read(name)])) as never;
}

export class RedisMessagingTrigger implements INodeType {
  description: INodeTypeDescription = {
    displayName: "Redis Messaging Trigger",
    name: "redisMessagingTrigger",
    icon: { light: "file:../../icons/messaging.svg", dark: "file:../../icons/messaging.dark.svg" },
    group: ["trigger"],
    version: 1,
    subtitle:
      '={{ $parameter.source === "audit" ? "audit events" : $parameter.source + ": " + $parameter[$parameter.source] }}',
    description: "Exchanges messages through Redis lists and channels, and starts a workflow for each",
    eventTriggerDescription: "Waiting for a value or message",
    defaults: { name: "Redis Messaging Trigger" },
    inputs: [],
    outputs: [NodeConnectionTypes.Main],
    credentials: [{ name: "onceguardRedisApi", required: true, testedBy: "testRedis" }],
    properties: triggerProperties,
  };

  methods = { credentialTest: { testRedis } };

  async trigger(this: ITriggerFunctions): Promise<ITriggerResponse> {
    const settings = settingsOf((name) => this.getNodeParameter(name, ""));
    return triggering(this, (launcher) => sources[settings.source].start(this, launcher, settings));
  }

  async execute(this: IExecuteFunctions): Promise<NodeOutput> {
    return arriving(this, {
      sample: () => {
        const settings = settingsOf((name) => this.getNodeParameter(name, 0, ""));
        return withGuard(this, (guard) => sources[settings.source].sample(this, guard, settings));
      },
      // The value has gone back to its list or to the dead letters, so the retry is one more attempt beside those.
      retake: async () => undefined,
    });
  }
}
