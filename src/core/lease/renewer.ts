import { performance } from "node:perf_hooks";
import type { Engine } from "../engine/engine.js";
import type { Partition } from "../engine/partition.js";
import type { Result } from "../engine/step.js";
import type { OnceguardError } from "../errors.js";
import { timerDelay } from "../time.js";
import { Holder } from "./holder.js";

/** All leases that this process holds, on one timer. */
export class Renewer {
  private readonly holders: Holder[] = [];
  private timer: NodeJS.Timeout | undefined;
  private timerAt = Number.POSITIVE_INFINITY;

  constructor(private readonly engine: Engine) {}

  get size(): number {
    return this.holders.length;
  }

  /** Keeps the lease that `claim` granted, of `length` milliseconds, until the holder finishes or stops. */
  hold(key: string, token: string, length: number, claim: Result, partition?: Partition): Holder {
    const holder = new Holder(this.engine, key, token, length, claim, partition);
    holder.place = this.holders.push(holder) - 1;
    this.attendBy(holder.renewAt);
    return holder;
  }

  remove(holder: Holder): void {
    if (holder.place < 0) return;
    const last = this.holders.pop() as Holder;
    if (last !== holder) {
      this.holders[holder.place] = last;
      last.place = holder.place;
    }
    holder.place = -1;
  }

  /** Makes sure that the timer fires by `time`, on the clock of `performance.now()`. */
  attendBy(time: number): void {
    if (time >= this.timerAt) return;
    clearTimeout(this.timer);
    this.timerAt = time;
    this.timer = setTimeout(this.attend, timerDelay(time - performance.now())).unref();
  }

  close(reason: OnceguardError): void {
    for (const holder of [...this.holders]) {
      holder.stop();
      holder.abort(reason);
    }
    clearTimeout(this.timer);
  }

  private readonly attend = (): void => {
    const now = performance.now();
    let next = Number.POSITIVE_INFINITY;
    this.timerAt = next;
    for (const holder of [...this.holders]) next = Math.min(next, holder.attend(now));
    this.attendBy(next);
  };
}
