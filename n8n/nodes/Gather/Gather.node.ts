import {
  type IExecuteFunctions,
  type INodeType,
  type INodeTypeDescription,
  NodeConnectionTypes,
  type NodeOutput,
} from "n8n-workflow";
import { guarding } from "../../shared/guarding.js";
import {
  DURATION_HINT,
  leaseOption,
  lenientOption,
  optionsFor,
  productionKeysOption,
  sharedNameOption,
} from "../../shared/properties.js";
import { testRedis } from "../../shared/redis.js";
import type { QueueTicket } from "../../shared/tickets.js";
import { join } from "./join.js";

export class Gather implements INodeType {
  description: INodeTypeDescription = {
    displayName: "Gather",
    name: "gather",
    icon: { light: "file:../../icons/gather.svg", dark: "file:../../icons/gather.dark.svg" },
    group: ["transform"],
    version: 1,
    subtitle: '={{ "until quiet for " + $parameter.quiet }}',
    description: "Collects a burst of messages, and lets one execution go on with all of them",
    defaults: { name: "Gather" },
    inputs: [NodeConnectionTypes.Main],
    outputs: [NodeConnectionTypes.Main, NodeConnectionTypes.Main],
    outputNames: ["Batch", "Merged"],
    // n8n reports no end for a tool call, so nothing would acknowledge the batch.
    usableAsTool: undefined,
    credentials: [{ name: "onceguardRedisApi", required: true, testedBy: "testRedis" }],
    properties: [
      {
        displayName: "Key",
        name: "key",
        type: "string",
        default: "",
        required: true,
        hint: "What belongs together. Drag the chat's or the customer's ID here.",
      },
      {
        displayName: "Go On When Quiet For",
        name: "quiet",
        type: "string",
        default: "5s",
        required: true,
        hint: DURATION_HINT,
      },
      optionsFor(undefined, [
        {
          displayName: "Attempts",
          name: "maxAttempts",
          type: "number",
          typeOptions: { minValue: 1 },
          default: 5,
          description: "How often a batch is tried. One that failed is handed to the next execution with its key.",
        },
        lenientOption,
        leaseOption,
        {
          displayName: "Give Up After",
          name: "giveUp",
          type: "string",
          default: "10m",
          description: "How long to wait, beyond the longest burst, for the execution that has the key's last batch",
        },
        {
          displayName: "Longest Burst",
          name: "maxWait",
          type: "string",
          default: "1m",
          description: "Go on after this time even if the messages never pause",
        },
        {
          displayName: "Message ID",
          name: "id",
          type: "string",
          default: "",
          description: "A message that is delivered again with the same ID is gathered only once",
        },
        {
          displayName: "Most Messages",
          name: "maxItems",
          type: "number",
          typeOptions: { minValue: 1, maxValue: 1000 },
          default: 1000,
          description: "Go on as soon as this many executions have added theirs",
        },
        sharedNameOption,
        productionKeysOption,
        {
          displayName: "Value",
          name: "value",
          type: "string",
          default: "",
          description: "What to collect, such as the message's text. Without this option, the whole item.",
        },
      ]),
    ],
  };

  methods = { credentialTest: { testRedis } };

  async execute(this: IExecuteFunctions): Promise<NodeOutput> {
    return guarding<QueueTicket>(this, {
      outputs: 2,
      run: (custody, take) => join(this, custody, take),
      // The batch is waiting for its key's next message, which may never come, so a person's retry has to be allowed.
      retake: async () => undefined,
    });
  }
}
