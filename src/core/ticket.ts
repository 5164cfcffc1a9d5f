// A ticket is a lease of any kind as plain data, for work that moves between threads and processes.
import { readJobToken } from "./delivery/job.js";
import { DeliveryQueue } from "./delivery/queue.js";
import { type Duration, parseDuration } from "./duration.js";
import type { Partition } from "./engine/partition.js";
import type { Store } from "./engine/store.js";
import { hasCode, type OnceguardError } from "./errors.js";
import { Guard } from "./guard.js";
import type { Key } from "./key.js";
import type { Holder } from "./lease/holder.js";
import { storedToken } from "./lease/token.js";
import type { Renewed, RenewOptions } from "./lease/types.js";
import { lockField } from "./lock/claim.js";
import { onceField } from "./once/programs.js";
import { scheduleField } from "./schedule/programs.js";
import type { Session } from "./session.js";
import { untilAnswered } from "./until-answered.js";

export type Ticket = { token: string; lease: Duration } & (
  | { kind: "once"; key: Key; onFailure: "retry" | "hold" }
  | { kind: "lock"; key: Key }
  | { kind: "schedule"; key: string }
  | { kind: "list" | "gather"; queue: string }
);

/** A once key is always held after "unknown", and never after "unstarted": there is nothing for a person to look at. */
export type TicketEnding = "succeeded" | "failed" | "unknown" | "unstarted";

const LONGEST_REPEATING_MS = 300_000;

function sendRenewal(guard: Guard, ticket: Ticket, options?: RenewOptions): Promise<Renewed> {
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
  return unlessLost(ticket, () => sendRenewal(guard, ticket, options));
}

/** `result` is what to remember of a success, or the message of a failure. False if the lease was lost. */
export async function endTicket(
  guard: Guard,
  ticket: Ticket,
  ending: TicketEnding,
  result?: unknown,
): Promise<boolean> {
  return (await unlessLost(ticket, () => sendEnding(guard, ticket, ending, result))) !== undefined;
}

/**
 * Every operation on a lease can be repeated, so one that Redis did not answer is sent again for as long as a lease
 * lasts.
 */
async function unlessLost<T>({ lease }: Ticket, operation: () => Promise<T>): Promise<T | undefined> {
  const deadline = performance.now() + Math.min(parseDuration(lease), LONGEST_REPEATING_MS);
  try {
    return await untilAnswered(operation, () => performance.now() < deadline);
  } catch (error) {
    if (hasCode(error, "LEASE_LOST")) return undefined;
    throw error;
  }
}

/**
 * Has a ticket renewed as running work is, while `guard` is open. Call it just after the claim or a renewal. `onLost`
 * hears once if the lease is refused or cannot be renewed in time. Returns the way to stop.
 */
export function keepTicket(guard: Guard, ticket: Ticket, onLost: (reason: OnceguardError) => void): () => void {
  const session = Guard.sessionOf(guard);
  const { engine } = session;
  const length = parseDuration(ticket.lease);
  const grant = { fence: 0, count: 0, sentAt: performance.now() };
  let holder: Holder | undefined;
  let isKept = true;

  engine
    .whenOpen(async (store) => {
      if (!isKept) return;
      const [field, token, partition] = leaseOf(session, store, ticket);
      holder = engine.renewer.hold(field, token, length, grant, partition);
      holder.onAbort = onLost;
      if (!engine.renewer.isReadyFor(length)) await engine.renewer.connect();
    })
    .catch((error: OnceguardError) => isKept && onLost(error));
  return () => {
    isKept = false;
    holder?.stop();
  };
}

function leaseOf(session: Session, store: Store, ticket: Ticket): [field: string, token: string, home?: Partition] {
  if ("queue" in ticket) {
    const queue = new DeliveryQueue(session, ticket.kind, ticket.queue);
    const [token, id] = readJobToken(ticket.token);
    return [queue.leaseField(id), token, queue.locate(store).partition];
  }
  const token = storedToken(ticket.token);
  if (ticket.kind === "schedule") return [scheduleField(ticket.key), token];
  return [ticket.kind === "once" ? onceField(ticket.key) : lockField(ticket.key), token];
}
