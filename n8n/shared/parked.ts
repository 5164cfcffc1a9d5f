// An execution that parks at a Wait keeps its keys on a long lease, until it resumes and passes its checkpoints. If it
// is cancelled or deleted instead, or is a sub-workflow, no node of ours runs in it again. That news has to be fetched
// from n8n's saved data: by the process that saw it park and, should that be gone, by whoever next finds the key taken.
import { setTimeout as sleep } from "node:timers/promises";
import type { IRunExecutionData, Logger } from "n8n-workflow";
import { endTicket, type Guard, type LeaseView, messageOf, renewTicket } from "../../src/core/index.js";
import { allOf } from "./each-settled.js";
import { hasCrashed, type NodeContext, savedDataReader } from "./engine.js";
import { type RedisSettings, withBorrowed } from "./guards.js";
import { isParked, ledgersOf, type Ticket } from "./tickets.js";
import { childVerdict, type Verdict } from "./verdict.js";

const FIRST_LOOK_MS = 1000;
const LONGEST_GAP_MS = 600_000;

interface Parked {
  execution: string;
  tickets: Ticket[];
  redis: RedisSettings;
}

/** Whether a saved execution is over. One that n8n has deleted is. */
async function hasEnded(execution: string, data: IRunExecutionData | undefined): Promise<boolean> {
  if (!data?.executionData || data.resultData.error) return true;
  return (!data.waitTill && data.executionData.nodeExecutionStack.length === 0) || hasCrashed(execution);
}

/** Only a sub-workflow's success is recorded from here. Any other execution has recorded its own. */
function settleLate(guard: Guard, ticket: Ticket, data: IRunExecutionData | undefined): Promise<boolean> {
  const failed = data?.resultData.error || data?.waitTill || data?.executionData?.nodeExecutionStack.length;
  const { ending, result }: Verdict =
    ticket.child && !failed
      ? childVerdict(ticket, ticket.child, data)
      : { ending: "failed", result: data?.resultData.error?.message };
  return endTicket(guard, ticket, ending, result);
}

/** Follows an execution from this process until it has ended, then settles what it left. */
export function watch(context: NodeContext, parked: Parked): void {
  void follow(parked, savedDataReader(context), context.logger);
}

async function follow(
  { execution, tickets, redis }: Parked,
  read: ReturnType<typeof savedDataReader>,
  logger: Logger,
): Promise<void> {
  for (let gap = FIRST_LOOK_MS; ; gap = Math.min(gap * 1.5, LONGEST_GAP_MS)) {
    await sleep(gap, undefined, { ref: false });
    try {
      const data = await read(execution);
      if (!(await hasEnded(execution, data))) continue;
      // A lease that is short again was taken back by a checkpoint, and is the execution's to settle.
      return await withBorrowed(redis, (guard) =>
        allOf(tickets, async (ticket) => isParked(await renewTicket(guard, ticket)) && settleLate(guard, ticket, data)),
      );
    } catch (error) {
      logger.warn(`Onceguard could not settle execution ${execution} yet: ${messageOf(error)}`);
    }
  }
}

/** Settles the leases among `holders` whose execution parked and has since ended. True if there was one. */
export async function settleEnded(context: NodeContext, guard: Guard, holders: LeaseView[]): Promise<boolean> {
  const read = savedDataReader(context);
  let settled = false;
  for (const { link, fence } of holders.filter(isParked)) {
    const execution = link?.match(/\/executions\/([\w-]+)$/)?.[1];
    if (!execution) continue;
    const saved = await read(execution);
    const tickets = [...ledgersOf(saved).values()].flatMap((ledger) => Object.values(ledger.tickets));
    // The fence also rules out an execution that has the same number in another n8n.
    const ticket = tickets.find((candidate) => candidate.fence === fence);
    if (!ticket) continue;
    const data = ticket.child ? await read(ticket.child.execution) : saved;
    if (!(await hasEnded(ticket.child?.execution ?? execution, data))) continue;
    await settleLate(guard, ticket, data);
    settled = true;
  }
  return settled;
}

/** `settleEnded` for a kind of lease that has no key to look it up by. */
export async function settleAllEnded(context: NodeContext, guard: Guard, kind: "list" | "gather"): Promise<void> {
  for await (const { holders } of guard.leases({ kind })) await settleEnded(context, guard, holders);
}
