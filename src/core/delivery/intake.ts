// Decides when a consumer asks for jobs, and for how many: what its free slots and its reserve have room for. Up to two
// takes are in flight, each for at most half of that, so that Node and Redis work side by side.
import { Lull } from "../engine/lull.js";
import type { Params } from "../engine/operation.js";
import type { Watch } from "../engine/wakeups.js";
import type { OnceguardError } from "../errors.js";
import { newToken } from "../lease/token.js";
import { timerDelay } from "../time.js";
import { untilAnswered } from "../until-answered.js";
import type { DeliveryQueue } from "./queue.js";
import type { Reserve } from "./reserve.js";
import type { ConsumeSettings } from "./rules.js";
import { type Take, takeJobs, takeOperation } from "./take.js";

const MAX_TAKES = 2;
const MIN_TAKE = 16;
const MAX_TAKE = 512;
const POLL_INTERVAL = 1000;

/** Notices work that arrives without a script of ours, and so without a wake-up. */
export interface Watcher {
  /** Resolves when there may be work. */
  wait(): Promise<void>;
  close(): Promise<void>;
}

interface Parts {
  params: Params;
  settings: ConsumeSettings;
  watcher: Watcher | undefined;
  runner: { readonly running: number; readonly hasSuspect: boolean };
  reserve: Reserve;
}

interface Events {
  receive(take: Take): void;
  /** The intake ended before it had an answer, and Redis may have granted jobs to the token. */
  abandon(token: string): void;
  track(operation: Promise<unknown>): void;
  fail(error: unknown): void;
}

export class Intake {
  /** In flight. */
  takes = 0;
  /** Jobs that those may bring. */
  private asked = 0;
  /** One of them may bring a suspect. */
  private isAskingForSuspect = false;
  /** There may be a job that no take has asked for yet. */
  private isHungry = false;
  /** The latest take left some behind. */
  private hasBacklog = false;
  /** By the latest take, no job is waiting, retrying or leased. */
  private isQueueEmpty = false;
  private isWatching = false;
  /** Whether the latest try at a take was answered; undefined before the first. */
  private isConnected: boolean | undefined;
  private isStopped = false;
  private timer: NodeJS.Timeout | undefined;
  private readonly watch: Watch;

  constructor(
    private readonly queue: DeliveryQueue,
    private readonly parts: Parts,
    private readonly events: Events,
  ) {
    this.watch = queue.engine.wakeups.watch(queue.id);
  }

  /** Resolves after the first take. */
  async start(): Promise<void> {
    const first = this.take();
    this.events.track(first);
    await first;
    void this.poll();
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
    this.watch.wake();
    this.watch.stop();
    void this.parts.watcher?.close();
  }

  readonly look = (): void => {
    this.isHungry = true;
    this.pump();
  };

  private async poll(): Promise<void> {
    const { queue } = this;
    const { pollInterval } = this.parts.settings;
    // Any program can push to a list, which leaves no trace in the audit log.
    const mayRest = pollInterval === undefined && queue.kind !== "list";
    const lull = new Lull(queue.engine, mayRest ? [queue.partition] : [], this.watch);
    while (!this.isStopped) {
      // A new job is always logged, but not each of its retries.
      await lull.pause(pollInterval ?? POLL_INTERVAL, undefined, this.isQueueEmpty ? undefined : 0);
      this.look();
    }
    lull.stop();
  }

  /** Slots that no job is meant for. Below 0 while there is a reserve. */
  private get free(): number {
    const { settings, runner, reserve } = this.parts;
    return settings.concurrency - runner.running - reserve.length - this.asked;
  }

  /** Counting the reserve's takes bounds its bytes. */
  private get canTake(): boolean {
    const { allowance, takes } = this.parts.reserve;
    const hasRoom = this.free > 0 || this.free + allowance > allowance / 4;
    return !this.isStopped && this.isHungry && hasRoom && this.takes + takes < MAX_TAKES;
  }

  private readonly pump = (): void => {
    if (!this.canTake) return;
    this.isHungry = this.hasBacklog;
    this.events.track(this.take());
    // In a later turn, or both takes would travel in one script call.
    if (this.canTake) setImmediate(this.pump);
  };

  private async take(): Promise<void> {
    const { params, settings, runner, reserve } = this.parts;
    const share = Math.ceil((settings.concurrency + reserve.allowance) / MAX_TAKES);
    const size = Math.min(this.free + reserve.allowance, Math.max(share, MIN_TAKE), MAX_TAKE);
    const slots = Math.min(Math.max(this.free, 0), size);
    const mayHaveSuspect = this.isAskingForSuspect || runner.hasSuspect || reserve.length > 0;
    const suspects = slots > 0 && !mayHaveSuspect ? 1 : 0;
    const operation = takeOperation(this.queue, params, newToken(), { slots, ahead: size - slots, suspects });
    if (suspects > 0) this.isAskingForSuspect = true;
    this.asked += size;
    this.takes++;
    const accept = (take: Take): void => {
      this.isConnected = true;
      if (suspects > 0) this.isAskingForSuspect = false;
      this.takes--;
      this.asked -= size;
      this.events.receive(take);
      if (!this.isStopped) this.expectNext(take.nextIn);
      // After the handlers that end at once, whose slots the next take can then use.
      if (this.canTake) setImmediate(this.pump);
    };
    try {
      // It keeps its token through an outage, so that jobs whose reply was lost arrive after all.
      await untilAnswered(() => takeJobs(this.queue, operation, { isHeldHere: true, accept }), this.goesOn);
    } catch (error) {
      this.events.abandon(operation.token);
      this.events.fail(error);
    }
  }

  /** An outage is one warning. At the very first take it is the caller's error. */
  private readonly goesOn = (fault: OnceguardError): boolean => {
    if (this.isConnected === undefined || this.isStopped) return false;
    if (this.isConnected) this.queue.engine.warn(fault);
    this.isConnected = false;
    return true;
  };

  private expectNext(ms: number): void {
    const { watcher } = this.parts;
    this.isQueueEmpty = ms === Number.POSITIVE_INFINITY;
    this.hasBacklog = ms === 0;
    this.isHungry ||= this.hasBacklog;
    if (this.hasBacklog) return;
    clearTimeout(this.timer);
    // Nothing is logged or announced when a retry falls due or another consumer's lease runs out.
    if (!this.isQueueEmpty) this.timer = setTimeout(this.look, timerDelay(ms));
    if (watcher === undefined || this.isWatching || this.free <= 0) return;
    this.isWatching = true;
    watcher
      .wait()
      .catch(this.events.fail)
      .then(() => {
        this.isWatching = false;
        this.look();
      });
  }
}
