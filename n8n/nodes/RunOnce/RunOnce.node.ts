import {
  type IExecuteFunctions,
  type INodeType,
  type INodeTypeDescription,
  NodeConnectionTypes,
  type NodeOutput,
} from "n8n-workflow";
import type { Guard } from "../../../src/core/index.js";
import { eachSettled } from "../../shared/each-settled.js";
import { guarding } from "../../shared/guarding.js";
import { answered, type Result, route } from "../../shared/items.js";
import { type ScopeOptions, scopeOf } from "../../shared/keys.js";
import { testRedis, withGuard } from "../../shared/redis.js";
import { resetSeen } from "../../shared/reset.js";
import type { OnceTicket } from "../../shared/tickets.js";
import { retake } from "./claim.js";
import { guardNextNodes } from "./guard.js";
import { keyReader } from "./key.js";
import { mark } from "./mark.js";
import { properties } from "./properties.js";
import { guardSubWorkflow } from "./sub-workflow.js";

/** People look up and reset keys from the editor, so these always mean the keys of the published workflow. */
function operate(context: IExecuteFunctions, { once }: Guard, operation: string): Promise<Result[]> {
  const keyAt = keyReader(context);
  return eachSettled(context.getInputData(), async (_, index) => {
    const own = await keyAt(index);
    const key = [...scopeOf(context, context.getNodeParameter("options", index, {}) as ScopeOptions), own];
    if (operation === "inspect") {
      const { value: result, ...state } = { value: undefined, ...(await once.inspect(key)) };
      return answered({ key: own, fence: null, ...state, result });
    }
    const to = context.getNodeParameter("to", index) as "free" | "done";
    return answered({ key: own, ...(await resetSeen(context, index, (seen) => once.reset(key, { ...seen, to }))) });
  });
}

export class RunOnce implements INodeType {
  description: INodeTypeDescription = {
    displayName: "Run Once",
    name: "runOnce",
    icon: { light: "file:../../icons/once.svg", dark: "file:../../icons/once.dark.svg" },
    group: ["transform"],
    version: 1,
    subtitle:
      '={{ { subWorkflow: "sub-workflow", markDone: "mark done", markFailed: "mark failed", inspect: "get status", reset: "reset" }[$parameter.operation] ?? "" }}',
    description: "Stops duplicate events, so that the work is done once even when they arrive together",
    defaults: { name: "Run Once" },
    inputs: [NodeConnectionTypes.Main],
    outputs:
      '={{ ["guard", "subWorkflow"].includes($parameter.operation) ? [{ type: "main", displayName: "New" }, { type: "main", displayName: "Duplicate" }] : ["main"] }}',
    // n8n reports no end for a tool call, so nothing would settle the key.
    usableAsTool: undefined,
    credentials: [{ name: "onceguardRedisApi", required: true, testedBy: "testRedis" }],
    properties,
  };

  methods = { credentialTest: { testRedis } };

  async execute(this: IExecuteFunctions): Promise<NodeOutput> {
    const operation = this.getNodeParameter("operation", 0);
    if (operation === "guard" || operation === "subWorkflow") {
      return guarding<OnceTicket>(this, {
        outputs: 2,
        run: (custody, take) => (operation === "guard" ? guardNextNodes : guardSubWorkflow)(this, custody, take),
        retake: (custody, ticket) => retake(this, custody, ticket),
      });
    }
    return route(this, 1, async () => {
      if (operation === "markDone") return mark(this, "succeeded");
      if (operation === "markFailed") return mark(this, "failed");
      return withGuard(this, (guard) => operate(this, guard, operation));
    });
  }
}
