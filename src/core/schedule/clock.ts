// Redis's time, as this process can tell it from replies and a clock that never jumps. The machine's own date plays no
// part. The estimate errs on the late side, and only says when to ask: the script decides whether a tick is due.

import { performance } from "node:perf_hooks";
import type { Result } from "../engine/operation.js";
import { timerDelay } from "../time.js";

/** A correction of more milliseconds than this is worth setting the timers again. */
const NOTICEABLE = 2;

export interface Sleeper {
  wake(): void;
}

/** All who sleep until one moment share a timer, and so their operations share batches. */
export interface Alarm {
  readonly time: number;
  readonly sleepers: Set<Sleeper>;
  timer?: NodeJS.Timeout;
}

export class RedisClock {
  private readonly alarms = new Map<number, Alarm>();
  private offset = Number.NEGATIVE_INFINITY;
  private armedOffset = this.offset;
  private lastSentAt = 0;

  now(): number {
    return performance.now() + this.offset;
  }

  /** Redis read its clock between the request and this moment, which bounds the offset on both sides. */
  observe({ now, sentAt }: Result): void {
    if (sentAt === this.lastSentAt) return;
    this.lastSentAt = sentAt;
    const least = now - performance.now();
    if (this.offset < least || this.offset > now + 1 - sentAt) this.offset = least;
    if (Math.abs(this.offset - this.armedOffset) <= NOTICEABLE) return;
    this.armedOffset = this.offset;
    for (const alarm of this.alarms.values()) this.arm(alarm);
  }

  wakeAt(time: number, sleeper: Sleeper): Alarm {
    let alarm = this.alarms.get(time);
    if (alarm === undefined) {
      alarm = { time, sleepers: new Set() };
      this.alarms.set(time, alarm);
      this.arm(alarm);
    }
    alarm.sleepers.add(sleeper);
    return alarm;
  }

  cancel(alarm: Alarm, sleeper: Sleeper): void {
    if (!alarm.sleepers.delete(sleeper) || alarm.sleepers.size > 0) return;
    clearTimeout(alarm.timer);
    this.alarms.delete(alarm.time);
  }

  private arm(alarm: Alarm): void {
    clearTimeout(alarm.timer);
    alarm.timer = setTimeout(this.ring, timerDelay(alarm.time - this.now()), alarm);
  }

  private readonly ring = (alarm: Alarm): void => {
    if (this.now() < alarm.time) {
      this.arm(alarm);
      return;
    }
    const sleepers = [...alarm.sleepers];
    alarm.sleepers.clear();
    this.alarms.delete(alarm.time);
    for (const sleeper of sleepers) sleeper.wake();
  };
}
