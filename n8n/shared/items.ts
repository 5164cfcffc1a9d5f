import {
  type IDataObject,
  type IExecuteFunctions,
  type INode,
  type INodeExecutionData,
  NodeOperationError,
} from "n8n-workflow";
import { messageOf } from "../../src/core/index.js";

/** Where an input item goes, and as what. */
export interface Routed {
  output: 0 | 1;
  items: INodeExecutionData[];
}
export type Result = PromiseSettledResult<Routed>;

export function passed(item: INodeExecutionData, output: 0 | 1 = 0): Routed {
  return { output, items: [item] };
}

/** The item with our findings under `onceguard`. */
export function annotated(item: INodeExecutionData, details: object, output: 0 | 1): Routed {
  return passed({ ...item, json: { ...item.json, onceguard: details as IDataObject } }, output);
}

export function answered(json: object, output: 0 | 1 = 0): Routed {
  return passed({ json: json as IDataObject }, output);
}

export function nodeError(node: INode, error: unknown, itemIndex?: number): NodeOperationError {
  // n8n would swap a message that mentions ECONNREFUSED and the like for a vaguer one of its own.
  const wrapped = new NodeOperationError(node, error as Error, { itemIndex });
  wrapped.message = messageOf(error);
  return wrapped;
}

/**
 * Turns one result per input item into the node's outputs, paired with their inputs.
 * With "On Error: Continue", errors leave by the last output: the first one leads to the work that must not run.
 */
function toOutputs(context: IExecuteFunctions, results: Result[], count: 1 | 2): INodeExecutionData[][] {
  const outputs: INodeExecutionData[][] = count === 1 ? [[]] : [[], []];
  for (const [index, result] of results.entries()) {
    const pairedItem = { item: index };
    if (result.status === "fulfilled") {
      const output = outputs[Math.min(result.value.output, count - 1)];
      for (const item of result.value.items) output?.push({ ...item, pairedItem });
    } else if (context.continueOnFail())
      outputs.at(-1)?.push({ json: { error: messageOf(result.reason) }, pairedItem });
    else throw nodeError(context.getNode(), result.reason, index);
  }
  return outputs;
}

/** Runs a node's operation. A fault of the whole call, such as a lost connection, is a fault of each item. */
export async function route(
  context: IExecuteFunctions,
  count: 1 | 2,
  operation: () => Promise<Result[]>,
): Promise<INodeExecutionData[][]> {
  const failAll = (reason: unknown): Result[] => context.getInputData().map(() => ({ status: "rejected", reason }));
  return toOutputs(context, await operation().catch(failAll), count);
}
