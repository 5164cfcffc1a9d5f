// How many replicas must have a change, so that whichever of them is promoted has it.
//
// A primary does not know that it has been replaced: it only sees the promoted replica leave, and goes on taking writes
// that will be thrown away. So fewer confirmations than before count only once someone else has said that it is still
// the primary. Where nobody can, a few seconds are left for the news to arrive.
import { performance } from "node:perf_hooks";
import type { Failover } from "../redis/link.js";

const RECOUNT_AFTER = 1000;
/** Sentinels take a second or so to announce a promotion. With the WAITs before it, this is within the default time-out. */
const GRACE = 2500;

/** One primary. Its partitions share this, so that a change is paid for only once. */
export class Primary {
  /** Replicas, at the last count. One that has been silent for seconds is left out, unless all have. */
  online: number;
  /** The confirmations that a change needs. */
  needed: number;
  /** Replicas that Sentinels or the Cluster know of, and that are not online. */
  private missing = 0;
  /** How many of those were given up on after the grace. Doubting them again would cost it again. */
  private writtenOff = 0;
  /** When the batch left that made the last count. */
  private countedAt = Number.NEGATIVE_INFINITY;
  /** Since when too few have confirmed; 0 while enough do. */
  private shortSince = 0;
  private askedAt = 0;
  private asking: Promise<boolean> | undefined;

  constructor(
    readonly name: string,
    /** What stands until the first count. */
    assumed: { online: number; needed: number },
  ) {
    this.online = assumed.online;
    this.needed = assumed.needed;
  }

  /** A missing replica can come back and be promoted at any moment, so then every batch counts. */
  get isDueForCount(): boolean {
    return this.missing > 0 || this.shortSince > 0 || performance.now() - this.countedAt >= RECOUNT_AFTER;
  }

  /** `online` is -1 where the script may not ask. `known` is undefined where nobody else knows the replicas. */
  count(online: number, known: number | undefined, sentAt: number): void {
    const unseenFor = performance.now() - this.countedAt;
    if (unseenFor >= 2 * GRACE && online >= this.needed) this.shortSince = 0;
    this.countedAt = Math.max(this.countedAt, sentAt);
    if (online < 0) return;
    this.online = online;
    this.missing = Math.max((known ?? 0) - online, 0);
    this.writtenOff = Math.min(this.writtenOff, this.missing);
    const doubted = unseenFor >= RECOUNT_AFTER ? this.missing - this.writtenOff : 0;
    this.needed = Math.max(this.needed, known === undefined ? Math.min(online, 1) : online + doubted);
  }

  noteEnough(): void {
    this.shortSince = 0;
  }

  noteShortfall(): void {
    this.shortSince ||= performance.now();
  }

  /**
   * Whether a change counts that fewer than `needed` have confirmed. If they are all there are, they are enough from
   * now on.
   */
  async accepts(confirmed: number, failover: Failover | undefined): Promise<boolean> {
    // A question that was asked before the change says nothing about it.
    if (this.asking !== undefined) await this.asking;
    if (confirmed >= this.needed) return true;
    this.asking ??= this.ask(failover).finally(() => {
      this.asking = undefined;
    });
    if (!(await this.asking)) return false;
    // An old answer, as after a pause of this process, holds for this change only.
    if (performance.now() - this.askedAt < RECOUNT_AFTER && confirmed >= this.online) this.needed = confirmed;
    return true;
  }

  private async ask(failover: Failover | undefined): Promise<boolean> {
    this.askedAt = performance.now();
    const isGraceOver = this.shortSince > 0 && this.askedAt - this.shortSince >= GRACE;
    const standing = (await failover?.standingOf(this.name).catch(() => "replaced")) ?? "unsure";
    if (standing !== "unsure" || !isGraceOver) return standing === "primary";
    this.writtenOff = this.missing;
    return true;
  }
}
