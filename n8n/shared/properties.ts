// Parameters that several nodes show in the same words.
import type { IDisplayOptions, INodeProperties } from "n8n-workflow";
import type { RunStatus } from "../../src/core/index.js";

export const DURATION_HINT = "A number and a unit: 30s, 5m, 12h, 7d";

export const DEFAULT_LEASE = "30s";

export const leaseOption: INodeProperties = {
  displayName: "Crash Detection Time",
  name: "lease",
  type: "string",
  default: DEFAULT_LEASE,
  hint: DURATION_HINT,
  description: "How long after n8n crashes the work counts as abandoned. It does not limit how long the work may take.",
};

export const lenientOption: INodeProperties = {
  displayName: "Count Handled Errors as Success",
  name: "lenient",
  type: "boolean",
  default: false,
  description:
    "Whether the work counts as done although a node continued after an error, or another guard turned the item away",
};

export const sharedNameOption: INodeProperties = {
  displayName: "Share Under Name",
  name: "sharedName",
  type: "string",
  default: "",
  placeholder: "e.g. orders",
  description: "Workflows that use the same name share their keys. Without a name, each workflow has its own.",
};

export const productionKeysOption: INodeProperties = {
  displayName: "Use Production Keys in Test Runs",
  name: "productionKeysInTests",
  type: "boolean",
  default: false,
  description: "Whether a run started from the editor uses the same keys as the published workflow",
};

const fenceProperty: INodeProperties = {
  displayName: "Fence",
  name: "fence",
  type: "string",
  default: "={{ $json.fence }}",
  required: true,
  hint: "From a Get Status node before this one",
  description: "The number of the run that you saw. If another run has started since, nothing is reset.",
  displayOptions: { show: { operation: ["reset"] } },
};

export const STATUS_WITH_FENCE = "withFence";

/** What a Reset names: the fence, and one of these statuses. */
export function seenProperties(statuses: readonly RunStatus[]): INodeProperties[] {
  const named = statuses.map((value) => ({ name: value.replace(/^./, (first) => first.toUpperCase()), value }));
  return [
    fenceProperty,
    {
      displayName: "Only If the Status Is",
      name: "status",
      type: "options",
      default: STATUS_WITH_FENCE,
      options: [{ name: "The One That Came With the Fence", value: STATUS_WITH_FENCE }, ...named],
      description: "The status that you saw. If the run has another by now, nothing is reset.",
      displayOptions: fenceProperty.displayOptions,
    },
  ];
}

/** The Options section, shown when the named parameters have these values. */
export function optionsFor(show: IDisplayOptions["show"], options: INodeProperties[]): INodeProperties {
  const displayOptions = show && { show };
  return {
    displayName: "Options",
    name: "options",
    type: "collection",
    placeholder: "Add option",
    default: {},
    displayOptions,
    options,
  };
}
