// A ticket is a lease of any kind as plain data, for work that moves between threads and processes.
import { setTimeout as sleep } from "node:timers/promises";
import { type Duration, parseDuration } from "./duration.js";
import { hasCode, isTransient } from "./errors.js";
import type { Guard } from "./guard.js";
import type { Key } from "./key.js";
import type { Renewed, RenewOptions } from "./lease/types.js";

export type Ticket = { token: string; lease: Duration } & (
  | { kind: "once"; key: Key; onFailure: "retry" | "hold" }
  | { kind: "lock"; key: Key }
  | { kind: "schedule"; key: string }
  | { kind: "list" | "gather"; queue: string }
);

/** A once key is always held after "unknown", and never after "unstarted": there is nothing for a person to look at. */
export type TicketEnding = "succeeded" | "failed" | "unknown" | "unstarted";

const REPEAT_AFTER_MS = 250;
const LONGEST_INSISTING_MS = 300_000;

export function sendRenewal(guard: Guard, ticket: Ticket, options?: RenewOptions): Promise<Renewed> {
  if (ticket.kind === "schedule") return guard.schedule.renew(ticket.key, ticket.token, options);
  if ("queue" in ticket) return guard[ticket.kind](ticket.queue).renew(ticket.token, options);
  return guard[ticket.kind].renew(ticket.key, ticket.token, options);
}

function sendEnding(guard: Guard, ticket: Ticket, ending: TicketEnding, result: unknown): Promise<object> {
  const { token } = ticket;
  const succeeded = ending === "succeeded";
  switch (ticket.kind) {
    case "once": {
      if (succeeded) return guard.once.complete(ticket.key, token, result);
      const hold = ending === "unknown" || (ending === "failed" && ticket.onFailure === "hold");
      return guard.once.release(ticket.key, token, { hold });
    }
    case "lock":
      return guard.lock.release(ticket.key, token);
    case "schedule":
      return guard.schedule[succeeded ? "complete" : "release"](ticket.key, token);
    default: {
      const queue = guard[ticket.kind](ticket.queue);
      return succeeded ? queue.complete(token) : queue.release(token, { error: result as string | undefined });
    }
  }
}

/** Undefined if the lease is no longer the ticket's. */
export function renewTicket(guard: Guard, ticket: Ticket, options?: RenewOptions): Promise<Renewed | undefined> {
  return insist(ticket, () => sendRenewal(guard, ticket, options));
}

/** `result` is what to remember of a success, or the message of a failure. False if the lease was lost. */
export async function endTicket(
  guard: Guard,
  ticket: Ticket,
  ending: TicketEnding,
  result?: unknown,
): Promise<boolean> {
  return (await insist(ticket, () => sendEnding(guard, ticket, ending, result))) !== undefined;
}

/** Every step on a lease can be repeated, so one that Redis did not answer is sent again for as long as a lease lasts. */
async function insist<T>({ lease }: Ticket, step: () => Promise<T>): Promise<T | undefined> {
  for (const start = performance.now(); ; await sleep(REPEAT_AFTER_MS)) {
    try {
      return await step();
    } catch (error) {
      if (hasCode(error, "LEASE_LOST")) return undefined;
      const patience = Math.min(parseDuration(lease), LONGEST_INSISTING_MS);
      if (!isTransient(error) || performance.now() - start >= patience) throw error;
    }
  }
}
