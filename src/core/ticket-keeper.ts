import { parseDuration } from "./duration.js";
import { hasCode } from "./errors.js";
import type { Guard } from "./guard.js";
import { renewalDue, trustedUntil } from "./lease/holder.js";
import { sendRenewal, type Ticket } from "./ticket.js";

/** "refused": the lease was reset, taken over or ended. "unanswered": it could not be renewed in time. */
export type Loss = "refused" | "unanswered";

interface Kept {
  ticket: Ticket;
  length: number;
  /** When the claim, or the last renewal that succeeded, was sent. */
  sentAt: number;
  isReported: boolean;
}

const LOOKS_PER_LEASE = 12;
const LONGEST_GAP_MS = 60_000;
const AT_ONCE = 1000;

/**
 * Renews tickets at a holder's pace until they are dropped. It needs a connection only while a renewal is due, which
 * most work never reaches, and reports a loss in time even if it never gets one. Like a holder, it goes on renewing
 * after that until it is refused: work that cannot stop at once is still better off with nobody beside it.
 */
export class TicketKeeper {
  private readonly kept = new Map<string, Kept>();
  private gap = Number.POSITIVE_INFINITY;
  private timer: NodeJS.Timeout | undefined;
  private isRenewing = false;

  constructor(
    private readonly withGuard: (use: (guard: Guard) => Promise<void>) => Promise<void>,
    private readonly onLost: (tokens: string[], loss: Loss) => void,
  ) {}

  /** `age` is how many milliseconds of the lease have passed. */
  keep(ticket: Ticket, age = 0): void {
    const length = parseDuration(ticket.lease);
    this.kept.set(ticket.token, { ticket, length, sentAt: performance.now() - age, isReported: false });
    const gap = Math.min(length / LOOKS_PER_LEASE, LONGEST_GAP_MS);
    if (gap >= this.gap) return;
    this.gap = gap;
    clearInterval(this.timer);
    this.timer = setInterval(() => this.look(), gap);
  }

  drop(token: string): void {
    this.kept.delete(token);
  }

  stop(): void {
    this.kept.clear();
    clearInterval(this.timer);
    this.gap = Number.POSITIVE_INFINITY;
  }

  /** Does all that the next look would be too late for. */
  private async look(): Promise<void> {
    const next = performance.now() + this.gap;
    const before = (deadline: typeof renewalDue): Kept[] =>
      [...this.kept.values()].filter(({ sentAt, length }) => deadline(sentAt, length) < next);
    this.report(before(trustedUntil), "unanswered");
    const due = this.isRenewing ? [] : before(renewalDue);
    if (due.length === 0) return;
    this.isRenewing = true;
    // A renewal that fails is still due at the next look.
    await this.withGuard((guard) => this.renew(guard, due)).catch(() => {});
    this.isRenewing = false;
  }

  private async renew(guard: Guard, due: Kept[]): Promise<void> {
    for (let start = 0; start < due.length; start += AT_ONCE) {
      const sentAt = performance.now();
      const some = due.slice(start, start + AT_ONCE);
      const refused: Kept[] = [];
      const renewals = some.map((kept) =>
        sendRenewal(guard, kept.ticket).then(
          () => Object.assign(kept, { sentAt }),
          (error) => hasCode(error, "LEASE_LOST") && refused.push(kept),
        ),
      );
      await Promise.all(renewals);
      this.report(refused, "refused");
      for (const { ticket } of refused) this.drop(ticket.token);
    }
  }

  private report(entries: Kept[], loss: Loss): void {
    const news = entries.filter(({ ticket, isReported }) => !isReported && this.kept.has(ticket.token));
    for (const kept of news) kept.isReported = true;
    const tokens = news.map(({ ticket }) => ticket.token);
    if (tokens.length > 0) this.onLost(tokens, loss);
  }
}
