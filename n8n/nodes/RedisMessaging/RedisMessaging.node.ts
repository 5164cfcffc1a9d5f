import {
  type IExecuteFunctions,
  type INodeExecutionData,
  type INodeType,
  type INodeTypeDescription,
  NodeConnectionTypes,
} from "n8n-workflow";
import { route } from "../../shared/items.js";
import { optionsFor } from "../../shared/properties.js";
import { testRedis, withGuard } from "../../shared/redis.js";
import { deadLetters, pop, send } from "./operations.js";
import { channelProperty, listProperty, parseJsonOption, shardedOption, sideOption } from "./properties.js";

export class RedisMessaging implements INodeType {
  description: INodeTypeDescription = {
    displayName: "Redis Messaging",
    name: "redisMessaging",
    icon: { light: "file:../../icons/messaging.svg", dark: "file:../../icons/messaging.dark.svg" },
    group: ["output"],
    version: 1,
    subtitle: "={{ $parameter.operation }}",
    description: "Exchanges messages with other programs through Redis lists and channels",
    defaults: { name: "Redis Messaging" },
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
        default: "push",
        options: [
          {
            name: "Get Dead Letters",
            value: "deadLetters",
            action: "Get the dead letters of a list",
            description: "See the values that the trigger has given up on, and why",
          },
          {
            name: "Pop",
            value: "pop",
            action: "Pop values from a list",
            description: "Remove values and put them out",
          },
          {
            name: "Publish",
            value: "publish",
            action: "Publish messages to a channel",
            description: "Send a message to whoever is listening now",
          },
          {
            name: "Push",
            value: "push",
            action: "Push values to a list",
            description: "Add a value that waits until someone takes it",
          },
          {
            name: "Requeue Dead Letters",
            value: "requeue",
            action: "Requeue the dead letters of a list",
            description: "Have the trigger try all of them again",
          },
        ],
      },
      { ...listProperty, displayOptions: { show: { operation: ["push", "pop", "deadLetters", "requeue"] } } },
      { ...channelProperty, displayOptions: { show: { operation: ["publish"] } } },
      {
        displayName: "Send",
        name: "send",
        type: "options",
        noDataExpression: true,
        default: "item",
        options: [
          { name: "The Whole Item as JSON", value: "item" },
          { name: "Text", value: "text" },
        ],
        displayOptions: { show: { operation: ["push", "publish"] } },
      },
      {
        displayName: "Text",
        name: "text",
        type: "string",
        default: "",
        hint: "Sent exactly as it is",
        displayOptions: { show: { operation: ["push", "publish"], send: ["text"] } },
      },
      {
        displayName: "At Most",
        name: "max",
        type: "number",
        typeOptions: { minValue: 1 },
        default: 1,
        hint: "A popped value is gone even if the execution then fails. The trigger keeps it until success.",
        displayOptions: { show: { operation: ["pop"] } },
      },
      optionsFor({ operation: ["push"] }, [
        sideOption("left"),
        {
          displayName: "Values per Command",
          name: "batchSize",
          type: "number",
          typeOptions: { minValue: 1 },
          default: 100,
        },
      ]),
      optionsFor({ operation: ["pop"] }, [parseJsonOption, sideOption("right")]),
      optionsFor({ operation: ["publish"] }, [shardedOption]),
    ],
  };

  methods = { credentialTest: { testRedis } };

  async execute(this: IExecuteFunctions): Promise<INodeExecutionData[][]> {
    const operation = this.getNodeParameter("operation", 0);
    return route(this, 1, () =>
      withGuard(this, (guard) => {
        if (operation === "push" || operation === "publish") return send(this, guard, operation);
        return operation === "pop" ? pop(this, guard) : deadLetters(this, guard, operation === "requeue");
      }),
    );
  }
}
