// n8n resumes an execution at its Wait, and retries one at the node that failed: both behind the guards. So each node
// that holds tickets is run again first, as a checkpoint, in whichever process the execution lands.
import {
  type IExecuteData,
  type IExecuteFunctions,
  type ITaskMetadata,
  NodeOperationError,
  UserError,
} from "n8n-workflow";
import { Custody } from "./custody.js";
import { allOf } from "./each-settled.js";
import { forbidContinuing, onEveryStart } from "./engine.js";
import { nodeError } from "./items.js";
import { ledgersOf, ownTickets, type Ticket, ticketName } from "./tickets.js";

/** For "Retry execution": takes again what the failed execution held, or throws to refuse the retry. */
export type Retake<T> = (custody: Custody, ticket: T) => Promise<T | undefined>;

const metadata = { onceguardCheckpoint: true } as ITaskMetadata;
const marked = (entry: IExecuteData): boolean => "onceguardCheckpoint" in (entry.metadata ?? {});

onEveryStart((data, workflow) => {
  const holders = [...ledgersOf(data)].filter(([, ledger]) => ownTickets(ledger).length > 0);
  if (!data.executionData || holders.length === 0) return;
  const checkpoints = holders.flatMap(([name]): IExecuteData[] => {
    const node = workflow.getNode(name);
    if (!node)
      throw new UserError(`Not retried: the guard "${name}" was renamed or deleted. Retry with the original workflow.`);
    // n8n runs no node without an item.
    const entry = {
      node: { ...node, alwaysOutputData: false },
      data: { main: [[{ json: {} }]] },
      source: null,
      metadata,
    };
    return node.disabled ? [] : [entry];
  });
  // A checkpoint that refused an earlier retry is still on the stack.
  const rest = data.executionData.nodeExecutionStack.filter((entry) => !marked(entry));
  data.executionData.nodeExecutionStack = [...checkpoints, ...rest];
});

export function isCheckpoint(context: IExecuteFunctions): boolean {
  return marked(context.getExecuteData());
}

/** Gives null, for which n8n records no run: expressions and callers never see a checkpoint. */
export async function passCheckpoint<T extends Ticket>(context: IExecuteFunctions, retake: Retake<T>): Promise<null> {
  forbidContinuing(context);
  try {
    const custody = await Custody.of(context);
    const takeBack = async (ticket: T): Promise<void> => {
      if (ticket.execution !== custody.execution) {
        const again = await retake(custody, ticket);
        if (again) custody.take(again);
        else delete custody.ledger.tickets[ticketName(ticket)];
      } else if (!(await custody.resume(ticket))) {
        const message = `Not resumed: ${ticketName(ticket)} was reset during the Wait`;
        throw new NodeOperationError(context.getNode(), message);
      }
    };
    // After a refusal, what was taken is settled as a failure like any other.
    const tickets = ownTickets(custody.ledger) as T[];
    if (tickets.some((ticket) => ticket.kind === "lock" && ticket.wait !== "0s")) {
      // One by one, in the order in which locks are always waited for.
      for (const ticket of tickets.sort((a, b) => (ticketName(a) < ticketName(b) ? -1 : 1))) await takeBack(ticket);
    } else await allOf(tickets, takeBack);
    return null;
  } catch (error) {
    throw nodeError(context.getNode(), error);
  }
}
