// A round trip takes far longer than a quick handler, so such a consumer keeps a few jobs ready. It has to earn them: one
// for each quick success in a row, and never more than it gets through in HORIZON milliseconds.
import { performance } from "node:perf_hooks";
import { Fifo } from "../fifo.js";
import type { Attempt } from "./attempt.js";
import type { Unstarted } from "./take.js";

const HORIZON = 5;

/** Jobs that are leased and wait for a free slot. */
export class Reserve {
  private readonly attempts = new Fifo<Attempt>();
  /** When each take that is still here arrived, by its token. */
  private readonly arrivals = new Map<string, number>();
  private streak = 0;
  /** A moving average of the handler's time, in milliseconds. */
  private pace = 0;

  constructor(
    private readonly concurrency: number,
    private readonly limit: number,
  ) {}

  get length(): number {
    return this.attempts.length;
  }

  get takes(): number {
    return this.arrivals.size;
  }

  /** How many jobs may be leased beyond the free slots. */
  get allowance(): number {
    return Math.min(
      this.streak,
      this.limit,
      Math.floor((this.concurrency * HORIZON) / (this.pace || Number.MIN_VALUE)),
    );
  }

  /** Whether the handler has lately succeeded within this many milliseconds. */
  isQuickerThan(ms: number): boolean {
    return this.streak > 0 && this.pace < ms;
  }

  /** For how many milliseconds the oldest job has waited. */
  get age(): number {
    const [oldest] = this.arrivals.values();
    return oldest === undefined ? 0 : performance.now() - oldest;
  }

  noteSuccess(ms: number): void {
    this.streak++;
    this.pace += (ms - this.pace) / Math.min(this.streak, 64);
  }

  distrust(): void {
    this.streak = 0;
  }

  add(attempts: Attempt[]): void {
    for (const attempt of attempts) this.attempts.push(attempt);
    if (attempts[0] !== undefined) this.arrivals.set(attempts[0].holder.token, performance.now());
  }

  next(): Attempt | undefined {
    const attempt = this.attempts.shift();
    const token = attempt?.holder.token;
    if (token !== undefined && token !== this.attempts.first?.holder.token) this.arrivals.delete(token);
    return attempt;
  }

  /** Lets go of every job, and says what to give back, oldest first. */
  clear(): Unstarted[] {
    const takes: Unstarted[] = [];
    for (const { job, holder } of this.attempts.takeAll()) {
      holder.stop();
      if (takes.at(-1)?.token !== holder.token) takes.push({ token: holder.token, firstId: job.id });
    }
    this.arrivals.clear();
    this.distrust();
    return takes;
  }
}
