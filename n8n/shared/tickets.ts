// An execution's tickets are kept in its own data, so whichever process resumes, retries or looks into it finds them.
import type { IRunExecutionData } from "n8n-workflow";
import {
  type Ticket as CoreTicket,
  type Duration,
  type Guard,
  type Key,
  keyText,
  renewTicket,
} from "../../src/core/index.js";
import type { Fallible } from "./setbacks.js";

type TicketOf<Kind> = CoreTicket & {
  kind: Kind;
  key: Key;
  fence: number;
  /** The execution that took it. A retry inherits the tickets of the execution it repeats, but not their leases. */
  execution: string;
  /** The item that it stands for: the run of the node, and the place on its first output. */
  origin?: [run: number, index: number];
  /** Setbacks do not count against it. */
  lenient?: boolean;
  /** A sub-workflow's execution that parked. Its end settles the ticket, rather than the caller's. */
  child?: { execution: string; nodes: Fallible[] };
};

export type OnceTicket = TicketOf<"once"> & { keep: Duration; remember: boolean };
export type LockTicket = TicketOf<"lock"> & { limit: number; wait: Duration };
export type QueueTicket = TicketOf<"list" | "gather">;
export type Ticket = OnceTicket | LockTicket | QueueTicket | TicketOf<"schedule">;

/** What one node holds. */
export interface Ledger {
  /** The execution that opened the ledger, and the retries that inherited it. */
  executions: string[];
  /** By `ticketName`. */
  tickets: Record<string, Ticket>;
  /** For each run of the node, the name of the ticket behind each item on its first output. */
  passed: string[][];
  /** By `ticketName`: keys that were held because their sub-workflow failed. */
  held?: Record<string, { fence: number; execution: string; error: string }>;
}

const PREFIX = "onceguard:";
const DAY_MS = 86_400_000;

export function ticketName({ key }: Pick<Ticket, "key">): string {
  return keyText(key);
}

/** By the name of the node, in the order in which the nodes first ran. */
export function ledgersOf(data: IRunExecutionData | undefined): Map<string, Ledger> {
  const entries = Object.entries(data?.executionData?.contextData ?? {}).filter(([name]) => name.startsWith(PREFIX));
  return new Map(entries.map(([name, ledger]) => [name.slice(PREFIX.length), ledger as Ledger]));
}

export function openLedger(data: IRunExecutionData, node: string): Ledger {
  const contexts = data.executionData?.contextData ?? {};
  contexts[PREFIX + node] ??= { executions: [], tickets: {}, passed: [] } satisfies Ledger;
  return contexts[PREFIX + node] as Ledger;
}

/** The tickets that the end of the ledger's execution settles. */
export function ownTickets({ tickets }: Ledger): Ticket[] {
  return Object.values(tickets).filter(({ child }) => !child);
}

/** Keeps the lease with no renewals, for an execution that no process is running. */
export async function park(guard: Guard, ticket: Ticket): Promise<boolean> {
  return (await renewTicket(guard, ticket, { lease: "365d" })) !== undefined;
}

export function isParked(lease: { expiresAt: string } | undefined): boolean {
  return lease !== undefined && Date.parse(lease.expiresAt) - Date.now() > DAY_MS;
}
