import {
  type IExecuteFunctions,
  type INodeType,
  type INodeTypeDescription,
  NodeConnectionTypes,
  NodeOperationError,
  type NodeOutput,
} from "n8n-workflow";
import { type Guard, type KeyPart, keyText, type ResetOptions, renewTicket } from "../../../src/core/index.js";
import { Custody } from "../../shared/custody.js";
import { eachSettled } from "../../shared/each-settled.js";
import { liveData } from "../../shared/engine.js";
import { guarding } from "../../shared/guarding.js";
import { answered, passed, type Result, route } from "../../shared/items.js";
import { identifier, type ScopeOptions, scopeOf } from "../../shared/keys.js";
import { parameter } from "../../shared/parameter.js";
import { testRedis, withGuard } from "../../shared/redis.js";
import { resetSeen } from "../../shared/reset.js";
import { type LockTicket, ledgersOf } from "../../shared/tickets.js";
import { acquire, described, retake } from "./acquire.js";
import { properties } from "./properties.js";

/** Releases, or labels, locks that this execution holds. One that it does not hold is left alone. */
function changeHeld(context: IExecuteFunctions, guard: Guard, operation: string): Promise<Result[]> {
  const all = context.getNodeParameter("heldKey", 0, "", { rawExpressions: true }) === "";
  const keyAt = identifier(context, "heldKey");
  const progressAt = parameter<string>(context, "progress", "");
  const held = new Map<string, { node: string; ticket: LockTicket }[]>();
  for (const [node, { tickets }] of ledgersOf(liveData(context))) {
    for (const ticket of Object.values(tickets)) {
      if (ticket.kind !== "lock") continue;
      const key = all ? "" : String((ticket.key as KeyPart[]).at(-1));
      if (!held.get(key)?.push({ node, ticket })) held.set(key, [{ node, ticket }]);
    }
  }

  return eachSettled(context.getInputData(), async (item, index) => {
    // The first item with a key speaks for it.
    const key = all ? "" : String(keyAt(index));
    const locks = held.get(key) ?? [];
    held.delete(key);
    for (const { node, ticket } of locks) {
      const isOurs =
        operation === "release"
          ? await Custody.settleEarly(context, node, ticket, { ending: "succeeded" })
          : await renewTicket(guard, ticket, { progress: String(progressAt(index)) });
      if (!isOurs) throw new NodeOperationError(context.getNode(), `${keyText(ticket.key)} was reset or taken over`);
    }
    return passed(item);
  });
}

/** People look up and reset locks from the editor, so these always mean the locks of the published workflow. */
function operate(context: IExecuteFunctions, { lock }: Guard, operation: string): Promise<Result[]> {
  const keyAt = identifier(context, "key");
  return eachSettled(context.getInputData(), async (_, index) => {
    const own = keyAt(index);
    const key = [...scopeOf(context, context.getNodeParameter("options", index, {}) as ScopeOptions), own];
    if (operation === "inspect") return answered(described(own, await lock.inspect(key)));
    return answered({ key: own, ...(await resetSeen(context, index, (seen: ResetOptions) => lock.reset(key, seen))) });
  });
}

export class Lock implements INodeType {
  description: INodeTypeDescription = {
    displayName: "Lock",
    name: "lock",
    icon: { light: "file:../../icons/lock.svg", dark: "file:../../icons/lock.dark.svg" },
    group: ["transform"],
    version: 1,
    subtitle: '={{ $parameter.operation === "inspect" ? "get status" : $parameter.operation }}',
    description: "Lets one execution at a time, or a set number, work on something",
    defaults: { name: "Lock" },
    inputs: [NodeConnectionTypes.Main],
    outputs:
      '={{ $parameter.operation === "acquire" ? [{ type: "main", displayName: "Acquired" }, { type: "main", displayName: "Busy" }] : ["main"] }}',
    // n8n reports no end for a tool call, so nothing would release the lock.
    usableAsTool: undefined,
    credentials: [{ name: "onceguardRedisApi", required: true, testedBy: "testRedis" }],
    properties,
  };

  methods = { credentialTest: { testRedis } };

  async execute(this: IExecuteFunctions): Promise<NodeOutput> {
    const operation = this.getNodeParameter("operation", 0);
    if (operation === "acquire") {
      return guarding<LockTicket>(this, {
        outputs: 2,
        run: (custody, take) => acquire(this, custody, take),
        retake: (custody, ticket) => retake(this, custody, ticket),
      });
    }
    const perform = operation === "release" || operation === "progress" ? changeHeld : operate;
    return route(this, 1, () => withGuard(this, (guard) => perform(this, guard, operation)));
  }
}
