import type { INodeProperties } from "n8n-workflow";
import { DURATION_HINT, leaseOption, lenientOption, optionsFor } from "../../shared/properties.js";
import { channelProperty, listProperty, parseJsonOption, shardedOption, sideOption } from "./properties.js";

export const triggerProperties: INodeProperties[] = [
  {
    displayName: "Trigger On",
    name: "source",
    type: "options",
    noDataExpression: true,
    default: "list",
    options: [
      {
        name: "Audit Event",
        value: "audit",
        action: "On an audit event",
        description: "Everything that Onceguard did, including what happened while this workflow was off",
      },
      {
        name: "Channel Message",
        value: "channel",
        action: "On a channel message",
        description: "Messages sent while this workflow is off are missed",
      },
      {
        name: "List Value",
        value: "list",
        action: "On a list value",
        description: "Each value stays in Redis until its execution succeeds",
      },
    ],
  },
  { ...listProperty, displayOptions: { show: { source: ["list"] } } },
  { ...channelProperty, displayOptions: { show: { source: ["channel"] } } },
  {
    displayName: "Executions at a Time",
    name: "concurrency",
    type: "number",
    typeOptions: { minValue: 1 },
    default: 1,
    hint: "The rest wait. With 1, they start in the order in which they were sent.",
    displayOptions: { show: { source: ["list", "channel"] } },
  },
  {
    displayName: "Events",
    name: "events",
    type: "options",
    default: "all",
    options: [
      { name: "All", value: "all" },
      { name: "Item Tracker Records", value: "tracker", description: "With the columns of the tracker's audit sheet" },
    ],
    hint: "An Onceguard node in this workflow causes events too. Filter those out, or it will never stop.",
    displayOptions: { show: { source: ["audit"] } },
  },
  optionsFor({ source: ["list"] }, [
    {
      displayName: "Attempts",
      name: "maxAttempts",
      type: "number",
      typeOptions: { minValue: 1 },
      default: 5,
      description: "How often a value is tried before it goes to the dead letters",
    },
    lenientOption,
    leaseOption,
    parseJsonOption,
    sideOption("right"),
    {
      displayName: "Wait After a Failure",
      name: "backoff",
      type: "string",
      default: "1s",
      hint: `${DURATION_HINT}. It doubles with each failure.`,
    },
  ]),
  optionsFor({ source: ["channel"] }, [
    {
      displayName: "Match as a Pattern",
      name: "pattern",
      type: "boolean",
      default: false,
      description: "Whether * and ? in the channel's name are wildcards",
    },
    {
      displayName: "Most Messages Waiting",
      name: "maxBuffered",
      type: "number",
      typeOptions: { minValue: 1 },
      default: 10000,
      description: "Further messages are dropped, and n8n's log says how many",
    },
    parseJsonOption,
    shardedOption,
  ]),
  optionsFor({ source: ["audit"] }, [
    {
      displayName: "Events per Execution",
      name: "batchSize",
      type: "number",
      typeOptions: { minValue: 1 },
      default: 1,
      description: "The most events that one execution gets, each as an item",
    },
    {
      displayName: "Only Action",
      name: "action",
      type: "string",
      default: "",
      placeholder: "e.g. once.release",
      description: 'One action, or all of a feature such as "lock"',
      displayOptions: { show: { "/events": ["all"] } },
    },
    { displayName: "Only Keys That Begin With", name: "prefix", type: "string", default: "" },
    {
      displayName: "Pause Between Executions",
      name: "pause",
      type: "string",
      default: "0s",
      hint: `${DURATION_HINT}. It keeps a service's rate limit.`,
    },
  ]),
];
