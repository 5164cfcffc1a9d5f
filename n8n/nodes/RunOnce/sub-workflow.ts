import {
  type IExecuteFunctions,
  type INodeExecutionData,
  type IRunExecutionData,
  NodeOperationError,
  type Workflow,
} from "n8n-workflow";
import { messageOf } from "../../../src/core/index.js";
import type { Custody } from "../../shared/custody.js";
import { cancelWait, isTestRun, onEveryStart } from "../../shared/engine.js";
import type { Result, Routed } from "../../shared/items.js";
import { fallibleAmong } from "../../shared/setbacks.js";
import { type OnceTicket, ticketName } from "../../shared/tickets.js";
import { childVerdict } from "../../shared/verdict.js";
import { claimer, refused } from "./claim.js";

/** n8n hands a caller only the output. The rest of the run is found by the `parentExecution` that it was given. */
const children = new WeakMap<object, { data: IRunExecutionData; workflow: Workflow }>();
onEveryStart((data, workflow) => data.parentExecution && children.set(data.parentExecution, { data, workflow }));

/** Runs the sub-workflow for each new item in turn, and settles each key as its run ends. */
export async function guardSubWorkflow(context: IExecuteFunctions, custody: Custody): Promise<Result[]> {
  const claim = claimer(context, custody);

  async function runItem(item: INodeExecutionData, index: number): Promise<Routed> {
    const answer = await claim(index);
    if ("refusal" in answer) return refused(item, answer.key, answer.refusal);
    custody.take(answer.ticket);
    return { output: 0, items: await runChild(context, custody, answer.ticket, item, index) };
  }

  const results: Result[] = [];
  for (const [index, item] of context.getInputData().entries()) {
    if (context.getExecutionCancelSignal()?.aborted) break;
    const [result] = await Promise.allSettled([runItem(item, index)]);
    results.push(result);
    if (result.status === "rejected" && !context.continueOnFail()) break;
  }
  return results;
}

async function runChild(
  context: IExecuteFunctions,
  custody: Custody,
  ticket: OnceTicket,
  item: INodeExecutionData,
  index: number,
): Promise<INodeExecutionData[]> {
  const workflowId = String((context.getNodeParameter("workflowId", index) as { value: unknown }).value);
  // When n8n resumes the caller of a parked sub-workflow, that one's output replaces all of this node's.
  const canWait = context.getInputData().length === 1;
  const parentExecution = {
    executionId: custody.execution,
    workflowId: String(context.getWorkflow().id),
    shouldResume: canWait,
  };
  const [run] = await Promise.allSettled([
    context.executeWorkflow({ id: workflowId }, [item], undefined, {
      parentExecution,
      executionMode: isTestRun(context) ? "manual" : context.getMode(),
    }),
  ]);
  if (run.status === "rejected") {
    // An error names an execution only if one was started.
    await custody.settle(ticket, { ending: run.reason?.executionId ? "failed" : "unstarted" });
    if (ticket.onFailure === "hold") {
      const { fence, execution } = ticket;
      custody.ledger.held ??= {};
      custody.ledger.held[ticketName(ticket)] = { fence, execution, error: messageOf(run.reason) };
    }
    throw run.reason;
  }

  const { executionId, data, waitTill } = run.value;
  const seen = children.get(parentExecution);
  const child = { execution: executionId, nodes: fallibleAmong(seen?.workflow.nodes ?? {}) };
  if (waitTill) {
    await custody.entrust(ticket, child);
    if (canWait) return [];
    cancelWait(context);
    throw new NodeOperationError(
      context.getNode(),
      "The sub-workflow paused at a Wait node, and n8n can wait for only one item",
      {
        description:
          'That item goes on and stays guarded. Put "Loop Over Items" with a batch size of 1 before this node.',
      },
    );
  }

  const output = data.flatMap((items) => items ?? []);
  const verdict = childVerdict(
    ticket,
    child,
    seen?.data,
    output.map(({ json }) => json),
  );
  if (!(await custody.settle(ticket, verdict))) {
    throw new NodeOperationError(
      context.getNode(),
      "The sub-workflow finished, but its key was reset or taken over meanwhile",
    );
  }
  return output.map((each) => ({ ...each, metadata: { subExecution: { executionId, workflowId } } }));
}
