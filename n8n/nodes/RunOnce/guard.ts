import type { IExecuteFunctions } from "n8n-workflow";
import type { Custody } from "../../shared/custody.js";
import { eachSettled } from "../../shared/each-settled.js";
import { runIndex } from "../../shared/engine.js";
import { annotated, passed, type Result } from "../../shared/items.js";
import { parameter } from "../../shared/parameter.js";
import { type OnceTicket, ticketName } from "../../shared/tickets.js";
import { claimer, type Options, refused } from "./claim.js";

/** Lets new items through. The end of the execution settles their keys. */
export async function guardNextNodes(
  context: IExecuteFunctions,
  custody: Custody,
  take: (ticket: OnceTicket) => void,
): Promise<Result[]> {
  const items = context.getInputData();
  const claim = claimer(context, custody);
  const optionsAt = parameter<Options>(context, "options", {});
  const tickets: OnceTicket[] = [];

  // "Retry On Fail" throws a run's output away, and repeats the run, if its first item has a field named "error".
  const run = runIndex(context);
  await eachSettled(custody.ledger.passed[run] ?? [], async (name) => {
    const ticket = custody.ledger.tickets[name];
    if (ticket) await custody.settle(ticket, { ending: "unstarted" });
  });

  const results = await eachSettled(items, async (item, index) => {
    const answer = await claim(index);
    if ("refusal" in answer) return refused(item, answer.key, answer.refusal);
    const { key, ticket, attempt } = answer;
    take(ticket);
    tickets[index] = ticket;
    return optionsAt(index).details ? annotated(item, { key, attempt, fence: ticket.fence }, 0) : passed(item);
  });

  const inOutputOrder = tickets.filter(Boolean);
  for (const [index, ticket] of inOutputOrder.entries()) ticket.origin = [run, index];
  custody.ledger.passed[run] = inOutputOrder.map(ticketName);
  return results;
}
