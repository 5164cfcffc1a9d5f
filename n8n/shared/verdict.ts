// What became of the work behind a ticket, read from its execution's data. n8n's status text is not used: it files any
// error that mentions "canceled" as a cancel.
import { deepCopy, type IDataObject, type IRunExecutionData, type Workflow } from "n8n-workflow";
import type { TicketEnding } from "../../src/core/index.js";
import { outputByOrigin, outputOf } from "./lineage.js";
import { anySetback, fallibleAmong, setbacksBehind } from "./setbacks.js";
import type { Ticket } from "./tickets.js";

export interface Verdict {
  ending: TicketEnding;
  /** What to remember of a success, or the message of a failure. */
  result?: unknown;
}

function setbackAt(node: string): Verdict {
  return { ending: "failed", result: `The node "${node}" met an error or turned the item away.` };
}

function success(ticket: Ticket, output: () => IDataObject[]): Verdict {
  return { ending: "succeeded", result: ticket.kind === "once" && ticket.remember ? deepCopy(output()) : undefined };
}

/** "Execute step" in the editor succeeds at the chosen node, and leaves out the work that does not lead there. */
function cutShort(
  { startData, resultData }: IRunExecutionData,
  workflow: Workflow,
  guard: string,
): Verdict | undefined {
  const { runNodeFilter: allowed, destinationNode: step } = startData ?? {};
  if (!allowed) return undefined;
  // In a loop, the nodes after the chosen one also lead to it. n8n allows them, but stops before them.
  const later = step ? workflow.getChildNodes(step.nodeName) : [];
  const first = (workflow.connectionsBySourceNode[guard]?.main?.[0] ?? []).map(({ node }) => node);
  const work = first.flatMap((node) => [node, ...workflow.getChildNodes(node)]);
  if (work.every((node) => allowed.includes(node) && !later.includes(node))) return undefined;
  const ending = first.some((node) => resultData.runData[node]) ? "failed" : "unstarted";
  return { ending, result: "Only a part of the workflow was run." };
}

/** For the tickets of the node `guard`, in an execution that has just ended. */
export function verdictsIn(
  data: IRunExecutionData,
  workflow: Workflow,
  executions: string[],
  guard: string,
): (ticket: Ticket) => Verdict {
  const { error, runData } = data.resultData;
  if (error) return () => ({ ending: "failed", result: error.message });
  const partial = cutShort(data, workflow, guard);
  // All that follows from a node's only item is its result, even where n8n cannot trace it back.
  const isOnlyItem = runData[guard]?.flatMap((task) => task.data?.main ?? []).flat().length === 1;
  let setbacks: ReturnType<typeof setbacksBehind> | undefined;
  let outputs: ReturnType<typeof outputByOrigin> | undefined;

  return (ticket) => {
    const { origin } = ticket;
    // A lock, a tick, or a sub-workflow that parked and whose key could not be left to it.
    if (!origin) return { ending: ticket.kind === "once" ? "unknown" : "succeeded" };
    if (partial) return partial;
    setbacks ??= setbacksBehind(guard, { executions, runData, nodes: fallibleAmong(workflow.nodes) });
    const setback = !ticket.lenient && setbacks(...origin);
    if (setback) return setbackAt(setback);
    return success(ticket, () => {
      if (isOnlyItem) return outputOf(data);
      outputs ??= outputByOrigin(data, guard);
      return outputs(...origin);
    });
  };
}

/** For a guarded sub-workflow that has succeeded. Without its data, nothing says whether it met a setback. */
export function childVerdict(
  ticket: Ticket,
  child: NonNullable<Ticket["child"]>,
  data: IRunExecutionData | undefined,
  output?: IDataObject[],
): Verdict {
  if (!data) return { ending: "unknown" };
  const run = { executions: [child.execution], nodes: child.nodes, runData: data.resultData.runData };
  const setback = !ticket.lenient && anySetback(run);
  return setback ? setbackAt(setback) : success(ticket, () => output ?? outputOf(data));
}
