// What one node holds during one execution, from its first claim until the execution ends or parks.
// Invariant: a ticket is renewed until it is settled, and is settled as done only when the execution is seen to succeed.
import { setTimeout as sleep } from "node:timers/promises";
import type { IExecuteFunctions, IRunExecutionData } from "n8n-workflow";
import { endTicket, type Guard, keepTicket, keyText, messageOf, renewTicket } from "../../src/core/index.js";
import { eachSettled } from "./each-settled.js";
import { liveData, onLeaving, requireExecutionEnd, stopExecution, workflowOf } from "./engine.js";
import { borrowGuard, type RedisSettings } from "./guards.js";
import { watch } from "./parked.js";
import type { Loan } from "./pool.js";
import { attributed, redisSettings } from "./redis.js";
import { type Ledger, openLedger, ownTickets, park, type Ticket, ticketName } from "./tickets.js";
import { type Verdict, verdictsIn } from "./verdict.js";

const POLL_MS = 50;
/** How long a node that ignores a cancel may keep the execution's keys. */
const CANCEL_GRACE_MS = 3_600_000;

const custodies = new WeakMap<IRunExecutionData, Map<string, Custody>>();

export class Custody {
  /** Attributes its steps to this execution. */
  readonly guard: Guard;
  readonly execution: string;
  readonly ledger: Ledger;
  private readonly node: string;
  /** By token: the way to stop renewing each ticket. */
  private readonly kept = new Map<string, () => void>();
  private closing: Promise<void> | undefined;
  private isStopped = false;

  /** The custody of the running node. A node in a loop gets the same one each time. */
  static async of(context: IExecuteFunctions): Promise<Custody> {
    requireExecutionEnd(context);
    const byNode = custodies.get(liveData(context)) ?? new Map<string, Custody>();
    custodies.set(liveData(context), byNode);
    const { name } = context.getExecuteData().node;
    let custody = byNode.get(name);
    if (!custody) {
      const redis = await redisSettings(context);
      const loan = await borrowGuard(redis);
      // n8n reports a cancel once. One that came before the custody was listening would leave its leases held for ever.
      const cancel = context.getExecutionCancelSignal();
      if (cancel?.aborted) await loan.giveBack();
      cancel?.throwIfAborted();
      custody = new Custody(context, redis, loan);
      byNode.set(name, custody);
    }
    return custody;
  }

  /** Ends one ticket of `node` ahead of the execution. False if its lease was lost. */
  static async settleEarly(
    context: IExecuteFunctions,
    node: string,
    ticket: Ticket,
    verdict: Verdict,
  ): Promise<boolean> {
    return (await custodies.get(liveData(context))?.get(node)?.settle(ticket, verdict)) ?? false;
  }

  private constructor(
    private readonly context: IExecuteFunctions,
    private readonly redis: RedisSettings,
    private readonly loan: Loan<Guard>,
  ) {
    const data = liveData(context);
    this.guard = attributed(loan.value, context);
    this.execution = context.getExecutionId();
    this.node = context.getExecuteData().node.name;
    this.ledger = openLedger(data, this.node);
    if (!this.ledger.executions.includes(this.execution)) this.ledger.executions.push(this.execution);

    onLeaving(context, (parks) => {
      if (parks) return this.park();
      if (context.getExecutionCancelSignal()?.aborted) void this.finishCancelled();
      else void this.finish();
      return undefined;
    });
    // Keys are settled while n8n saves the execution, and before it answers a webhook or starts the next run.
    context.onExecutionFinish?.(() => this.closing);
  }

  holds(name: string): boolean {
    return this.ledger.tickets[name]?.execution === this.execution;
  }

  /** Holds a lease until the execution ends. */
  take(ticket: Ticket): void {
    this.ledger.tickets[ticketName(ticket)] = ticket;
    this.keep(ticket);
  }

  /** Takes a ticket back from its long lease after a Wait. False if it was lost meanwhile. */
  async resume(ticket: Ticket): Promise<boolean> {
    this.keep(ticket);
    return (await renewTicket(this.guard, ticket, { lease: ticket.lease })) !== undefined;
  }

  /** Ends a ticket ahead of the execution. False if its lease was lost. */
  settle(ticket: Ticket, { ending, result }: Verdict): Promise<boolean> {
    this.drop(ticket);
    delete this.ledger.tickets[ticketName(ticket)];
    return endTicket(this.guard, ticket, ending, result);
  }

  /** Leaves a key to the sub-workflow's execution, which has parked. */
  async entrust(ticket: Ticket, child: NonNullable<Ticket["child"]>): Promise<void> {
    ticket.child = child;
    await park(this.guard, ticket);
    this.drop(ticket);
    watch(this.context, { execution: child.execution, tickets: [ticket], redis: this.redis });
  }

  private finish(cancelled = false): Promise<void> {
    const data = liveData(this.context);
    const verdictOf = verdictsIn(data, workflowOf(this.context), this.ledger.executions, this.node);
    const closing = this.close((ticket) => {
      const { ending, result }: Verdict = cancelled ? { ending: "failed", result: "Cancelled." } : verdictOf(ticket);
      return endTicket(this.guard, ticket, ending, result);
    });
    // A retry of the execution needs its tickets. After a success, they would only make n8n save more.
    if (!cancelled && !data.resultData.error) {
      const entrusted = Object.entries(this.ledger.tickets).filter(([, { child }]) => child);
      Object.assign(this.ledger, { tickets: Object.fromEntries(entrusted), passed: [] });
    }
    return closing;
  }

  /** n8n reports a cancel at once, while a node or sub-workflow may still be at work. The error comes when it returns. */
  private async finishCancelled(): Promise<void> {
    const { resultData } = liveData(this.context);
    for (let waited = 0; !resultData.error && waited < CANCEL_GRACE_MS; waited += POLL_MS) {
      await sleep(POLL_MS, undefined, { ref: false });
    }
    await this.finish(true);
  }

  private async park(): Promise<void> {
    const { execution, redis } = this;
    const tickets = ownTickets(this.ledger);
    await this.close((ticket) => park(this.guard, ticket));
    if (tickets.length > 0) watch(this.context, { execution, tickets, redis });
  }

  private close(lastStep: (ticket: Ticket) => Promise<boolean>): Promise<void> {
    this.closing ??= (async () => {
      const tickets = ownTickets(this.ledger).filter(({ execution }) => execution === this.execution);
      const results = await eachSettled(tickets, lastStep);
      const missed = results.flatMap((result) =>
        result.status === "rejected" ? [messageOf(result.reason)] : result.value ? [] : ["The lease was lost."],
      );
      if (missed.length > 0) this.warn(`could not record its end for ${missed.length} of its keys. ${missed[0]}`);
      for (const stop of this.kept.values()) stop();
      this.kept.clear();
      await this.loan.giveBack();
    })();
    return this.closing;
  }

  private keep(ticket: Ticket): void {
    this.drop(ticket);
    if (this.closing) return;
    this.kept.set(
      ticket.token,
      keepTicket(this.guard, ticket, ({ message }) => this.lose(ticket, message)),
    );
  }

  private drop({ token }: Ticket): void {
    this.kept.get(token)?.();
    this.kept.delete(token);
  }

  private lose(ticket: Ticket, reason: string): void {
    if (this.closing || this.isStopped) return;
    this.isStopped = true;
    this.warn(`is being stopped: it no longer holds ${keyText(ticket.key)}. ${reason}`);
    stopExecution(this.context);
  }

  private warn(message: string): void {
    this.context.logger.warn(`Onceguard node "${this.node}": execution ${this.execution} ${message}`);
  }
}
