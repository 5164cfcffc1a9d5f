// How every node that holds leases for its execution is run.
import { type IExecuteFunctions, NodeOperationError, type NodeOutput } from "n8n-workflow";
import { isCheckpoint, passCheckpoint, type Retake } from "./checkpoint.js";
import { Custody } from "./custody.js";
import { eachSettled } from "./each-settled.js";
import { forbidContinuing } from "./engine.js";
import { nodeError, type Result, route } from "./items.js";
import type { Ticket } from "./tickets.js";

export interface Guarding<T extends Ticket> {
  outputs: 1 | 2;
  /** Decides where each item goes. `take` holds a lease until the execution ends. */
  run(custody: Custody, take: (ticket: T) => void): Promise<Result[]>;
  retake: Retake<T>;
}

export async function guarding<T extends Ticket>(
  context: IExecuteFunctions,
  { outputs, run, retake }: Guarding<T>,
): Promise<NodeOutput> {
  if (isCheckpoint(context)) return passCheckpoint(context, retake);
  refuseAlwaysOutput(context);

  let custody: Custody | undefined;
  const taken: T[] = [];
  try {
    return await route(context, outputs, async () => {
      custody = await Custody.of(context);
      return run(custody, (ticket) => {
        custody?.take(ticket);
        taken.push(ticket);
      });
    });
  } catch (error) {
    // No item leaves a node that throws.
    await eachSettled(taken, async (ticket) => custody?.settle(ticket, { ending: "unstarted" }));
    throw nodeError(context.getNode(), error);
  }
}

/** For a node whose first output leads to work that must not always run. */
export function refuseAlwaysOutput(context: IExecuteFunctions): void {
  if (context.getExecuteData().node.alwaysOutputData) {
    forbidContinuing(context);
    throw new NodeOperationError(context.getNode(), 'Switch off "Always Output Data" in the settings of this node', {
      description: "With it, n8n sends an empty item down the first output, so the work would run when it must not.",
    });
  }
}
