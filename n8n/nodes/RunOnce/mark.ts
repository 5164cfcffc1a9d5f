import { deepCopy, type IExecuteFunctions, NodeOperationError } from "n8n-workflow";
import { type KeyPart, keyText } from "../../../src/core/index.js";
import { Custody } from "../../shared/custody.js";
import { eachSettled } from "../../shared/each-settled.js";
import { isTestRun, liveData } from "../../shared/engine.js";
import { passed, type Result } from "../../shared/items.js";
import { identifier } from "../../shared/keys.js";
import { type Place, parentOf } from "../../shared/lineage.js";
import { type Ledger, ledgersOf, ticketName } from "../../shared/tickets.js";

/** The Run Once node that an item passed, and the name of its ticket there. */
type Finder = (index: number) => [node: string, ticket: string] | undefined;

function byAncestry(context: IExecuteFunctions, ledgers: Map<string, Ledger>): Finder {
  const { runData } = liveData(context).resultData;
  const { previousNode, previousNodeRun = 0, previousNodeOutput = 0 } = context.getInputSourceData();
  return (index) => {
    let place: Place | undefined = { node: previousNode, run: previousNodeRun, output: previousNodeOutput, index };
    for (; place; place = parentOf(runData, place)) {
      const names = ledgers.get(place.node)?.passed[place.run];
      if (names) return [place.node, (place.output === 0 && names[place.index]) || ""];
    }
    return undefined;
  };
}

function byKey(context: IExecuteFunctions, ledgers: Map<string, Ledger>): Finder {
  const keyAt = identifier(context, "options.key");
  return (index) => {
    const own = String(keyAt(index));
    for (const [node, { tickets, passed }] of ledgers) {
      const sample = passed.find((names) => names?.length)?.[0];
      if (!sample) continue;
      const name = ticketName({ key: [...(JSON.parse(sample) as KeyPart[]).slice(0, -1), own] });
      if (tickets[name] || passed.some((names) => names?.includes(name))) return [node, name];
    }
    return undefined;
  };
}

/** Settles the keys of the input items ahead of the execution. An item that was marked before passes as it is. */
export function mark(context: IExecuteFunctions, ending: "succeeded" | "failed"): Promise<Result[]> {
  const ledgers = ledgersOf(liveData(context));
  const hasKey = "key" in (context.getNodeParameter("options", 0, {}, { rawExpressions: true }) as object);
  const find = (hasKey ? byKey : byAncestry)(context, ledgers);

  return eachSettled(context.getInputData(), async (item, index) => {
    const [node, name = ""] = find(index) ?? [];
    if (node === undefined) {
      // "Execute step" reuses the output of earlier nodes without running them.
      if (isTestRun(context) && ledgers.size === 0) return passed(item);
      throw new NodeOperationError(context.getNode(), "This item cannot be traced back to a Run Once node", {
        description: 'Put a "Guard the Next Nodes" node before the work, or give the item\'s key in the option "Key".',
      });
    }
    const ticket = ledgers.get(node)?.tickets[name];
    if (ticket?.kind !== "once") return passed(item);
    const result = ticket.remember ? [deepCopy(item.json)] : undefined;
    if (await Custody.settleEarly(context, node, ticket, { ending, result })) return passed(item);
    throw new NodeOperationError(context.getNode(), `${keyText(ticket.key)} was reset or taken over meanwhile`);
  });
}
