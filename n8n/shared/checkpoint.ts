// n8n resumes an execution at its Wait, and retries one at the node that failed: both behind the guards. So each node
// that holds tickets is run again first, as a checkpoint, in whichever process the execution lands.
import {
  type IExecuteData,
  type IExecuteFunctions,
  type ITaskMetadata,
  NodeOperationError,
  UserError,
} from "n8n-workflow";
import { keyText } from "../../src/core/index.js";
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
    const tickets = ownTickets(custody.ledger) as T[];
    const own = tickets.filter(({ execution }) => execution === custody.execution);
    await allOf(own, async (ticket) => {
      if (await custody.resume(ticket)) return;
      throw new NodeOperationError(context.getNode(), `Not resumed: ${keyText(ticket.key)} was reset during the Wait`);
    });

    // In the order in which locks are always taken. After a refusal, what was taken is settled as a failure like any other.
    const inherited = tickets.filter(({ execution }) => execution !== custody.execution);
    for (const ticket of inherited.sort((a, b) => (ticketName(a) < ticketName(b) ? -1 : 1))) {
      const again = await retake(custody, ticket);
      if (again) custody.take(again);
      else delete custody.ledger.tickets[ticketName(ticket)];
    }
    return null;
  } catch (error) {
    throw nodeError(context.getNode(), error);
  }
}
