import type { INodeProperties } from "n8n-workflow";
import { RUN_STATUSES } from "../../../src/core/index.js";
import {
  DURATION_HINT,
  leaseOption,
  lenientOption,
  optionsFor,
  productionKeysOption,
  seenProperties,
  sharedNameOption,
} from "../../shared/properties.js";

const guards = ["guard", "subWorkflow"];
const marks = ["markDone", "markFailed"];
const keyed = [...guards, "inspect", "reset"];

export const properties: INodeProperties[] = [
  {
    displayName: "Operation",
    name: "operation",
    type: "options",
    noDataExpression: true,
    default: "guard",
    options: [
      {
        name: "Get Status",
        value: "inspect",
        action: "Get the status of a key",
        description: "See whether a key is free, running, held or done",
      },
      {
        name: "Guard a Sub-Workflow",
        value: "subWorkflow",
        action: "Run another workflow once per item",
        description: "Run a workflow for each new item, and replay its output for duplicates",
      },
      {
        name: "Guard the Next Nodes",
        value: "guard",
        action: "Run the next nodes once",
        description: "Let new items through, and mark them done when the execution succeeds",
      },
      {
        name: "Mark Item Done",
        value: "markDone",
        action: "Mark an item done",
        description: "Record this item now, whatever happens to the rest of the execution",
      },
      {
        name: "Mark Item Failed",
        value: "markFailed",
        action: "Mark an item failed",
        description: "Record this item as failed, even if the execution succeeds",
      },
      { name: "Reset", value: "reset", action: "Reset a key", description: "Let a key run again, or mark it done" },
    ],
  },
  {
    displayName: "Sub-Workflow",
    name: "workflowId",
    type: "workflowSelector",
    default: "",
    required: true,
    displayOptions: { show: { operation: ["subWorkflow"] } },
  },
  {
    displayName: "Recognize Items By",
    name: "keyFrom",
    type: "options",
    noDataExpression: true,
    default: "expression",
    options: [
      { name: "A Key", value: "expression", description: "An ID that is the same each time the event is sent" },
      { name: "Chosen Fields", value: "fields", description: "Items with equal values in these fields are the same" },
      { name: "The Whole Item", value: "item", description: "Items with equal data and files are the same" },
    ],
    displayOptions: { show: { operation: keyed } },
  },
  {
    displayName: "Key",
    name: "key",
    type: "string",
    default: "",
    required: true,
    hint: "Drag the event's ID here",
    displayOptions: { show: { operation: keyed, keyFrom: ["expression"] } },
  },
  {
    displayName: "Fields",
    name: "fields",
    type: "string",
    default: "",
    required: true,
    requiresDataPath: "multiple",
    placeholder: "e.g. body.email, body.product",
    displayOptions: { show: { operation: keyed, keyFrom: ["fields"] } },
  },
  {
    displayName: "Remember For",
    name: "keep",
    type: "string",
    default: "30d",
    required: true,
    hint: `${DURATION_HINT}. With 0s, only while it runs.`,
    displayOptions: { show: { operation: guards, keyFrom: ["expression"] } },
  },
  {
    displayName: "Remember For",
    name: "keepContent",
    type: "string",
    default: "",
    required: true,
    placeholder: "e.g. 10m",
    hint: "An honest repeat within this time is dropped too, such as a second, equal order",
    description: `${DURATION_HINT}. With 0s, only while it runs.`,
    displayOptions: { show: { operation: guards, keyFrom: ["fields", "item"] } },
  },
  {
    displayName: "If the Work Fails or Is Cancelled",
    name: "onFailure",
    type: "options",
    // eslint-disable-next-line n8n-nodes-base/node-param-default-wrong-for-options -- neither answer is safe to assume
    default: "",
    required: true,
    options: [
      {
        name: "Allow a Retry",
        value: "retry",
        description: "The next copy runs from the start, and repeats the steps that had already worked",
      },
      {
        name: "Hold for a Person",
        value: "hold",
        description: "Copies are stopped until someone retries the execution or resets the key",
      },
    ],
    hint: "A run that fails at item 90 has already acted on 89. Is it safe to repeat those?",
    displayOptions: { show: { operation: guards } },
  },
  {
    displayName: "Put this after the work. It marks the key with which each item passed the Run Once node before it.",
    name: "markNotice",
    type: "notice",
    default: "",
    displayOptions: { show: { operation: marks } },
  },
  ...seenProperties(RUN_STATUSES),
  {
    displayName: "Reset To",
    name: "to",
    type: "options",
    default: "free",
    options: [
      { name: "Free", value: "free", description: "The next copy runs" },
      { name: "Done", value: "done", description: "The work was finished by hand, so copies are duplicates" },
    ],
    displayOptions: { show: { operation: ["reset"] } },
  },
  optionsFor({ operation: guards }, [
    {
      displayName: "Add Details to New Items",
      name: "details",
      type: "boolean",
      default: false,
      description: 'Whether new items get the field "onceguard", with their key, attempt and fence',
      displayOptions: { show: { "/operation": ["guard"] } },
    },
    lenientOption,
    leaseOption,
    {
      displayName: "Remember the Result",
      name: "remember",
      type: "boolean",
      default: true,
      description: "Whether to store the last node's output in Redis, and hand it to duplicates",
    },
    sharedNameOption,
    productionKeysOption,
  ]),
  optionsFor({ operation: marks }, [
    {
      displayName: "Key",
      name: "key",
      type: "string",
      default: "",
      description: "Needed only when n8n cannot trace the item back, such as after some Code nodes",
    },
  ]),
  optionsFor({ operation: ["inspect", "reset"] }, [sharedNameOption]),
];
