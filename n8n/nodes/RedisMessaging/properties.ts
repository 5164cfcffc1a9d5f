// Parameters that the node and its trigger share.
import type { INodeProperties } from "n8n-workflow";

export const listProperty: INodeProperties = {
  displayName: "List",
  name: "list",
  type: "string",
  default: "",
  required: true,
  placeholder: "e.g. jobs",
};

export const channelProperty: INodeProperties = {
  displayName: "Channel",
  name: "channel",
  type: "string",
  default: "",
  required: true,
  placeholder: "e.g. news",
};

export const parseJsonOption: INodeProperties = {
  displayName: "Parse JSON",
  name: "parseJson",
  type: "boolean",
  default: false,
  description:
    'Whether to add the field "data", with the text read as JSON. It is null for text that is not JSON, and numbers too long to be exact stay text.',
};

export const shardedOption: INodeProperties = {
  displayName: "Sharded",
  name: "sharded",
  type: "boolean",
  default: false,
  description: "Whether to use the sharded Pub/Sub of Redis 7 and later",
};

export function sideOption(usual: "left" | "right"): INodeProperties {
  const options = [
    { name: "Left", value: "left" },
    { name: "Right", value: "right" },
  ];
  return { displayName: "Side", name: "side", type: "options", options, default: usual };
}
