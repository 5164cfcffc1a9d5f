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
/** For how many milliseconds a replica that is online but too slow is not waited for. */
const SLOW_REPLICA_PAUSE = 5000;

/** One primary. Its partitions share this, so that a change is paid for only once. */
export class Primary {
  /** Replicas, at the last count. */
  online: number;
  /** The confirmations that a change needs. */
  needed: number;
  /** Replicas that Sentinels or the Cluster know of, and that are not online. */
  private missing = 0;
  /** How many of those were given up on after the grace. Doubting them again would cost it again. */
  private writtenOff = 0;
  private countedAt = Number.NEGATIVE_INFINITY;
  private raiseAt = 0;
  /** Since when too few have confirmed; 0 while enough do. */
  private shortSince = 0;
  private asking: Promise<void> | undefined;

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
    const isShort = this.missing > this.writtenOff || this.shortSince > 0;
    return isShort || performance.now() - this.countedAt >= RECOUNT_AFTER;
  }

  /** `online` is -1 where the script may not ask. `known` is undefined where nobody else knows the replicas. */
  count(online: number, known: number | undefined): void {
    const now = performance.now();
    const mayHaveMissedOne = now - this.countedAt >= RECOUNT_AFTER;
    if (now - this.countedAt >= GRACE && online >= this.needed) this.shortSince = 0;
    this.countedAt = now;
    if (online < 0) return;
    this.online = online;
    this.missing = Math.max((known ?? 0) - online, 0);
    this.writtenOff = Math.min(this.writtenOff, this.missing);
    if (now < this.raiseAt) return;
    const doubted = mayHaveMissedOne ? this.missing - this.writtenOff : 0;
    this.needed = Math.max(this.needed, known === undefined ? Math.min(online, 1) : online + doubted);
  }

  noteEnough(): void {
    this.shortSince = 0;
  }

  noteShortfall(): void {
    this.shortSince ||= performance.now();
  }

  /** Lowers `needed` to what has confirmed a change, if that is safe. Call it only after that change was made. */
  lowerTo(confirmed: number, failover: Failover | undefined): Promise<void> {
    this.asking ??= this.ask(confirmed, failover).finally(() => {
      this.asking = undefined;
    });
    return this.asking;
  }

  private async ask(confirmed: number, failover: Failover | undefined): Promise<void> {
    const isGraceOver = performance.now() - this.shortSince >= GRACE;
    const standing = (await failover?.standingOf(this.name).catch(() => "replaced")) ?? "unsure";
    if (standing === "replaced" || (standing === "unsure" && !isGraceOver)) return;
    if (standing === "unsure") this.writtenOff = this.missing;
    if (confirmed > 0 && confirmed < this.online) this.raiseAt = performance.now() + SLOW_REPLICA_PAUSE;
    this.needed = confirmed;
  }
}
