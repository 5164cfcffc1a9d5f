import { performance } from "node:perf_hooks";
import type { Engine } from "../engine/engine.js";
import type { Operation, Params } from "../engine/operation.js";
import type { Partition } from "../engine/partition.js";
import type { Program } from "../engine/program.js";
import type { OnceguardError } from "../errors.js";
import { closed } from "../redis/faults.js";
import type { ExtraOperation } from "../renewal/messages.js";
import { type Listener, RenewalThread, type Slot } from "../renewal/thread.js";
import { renewalDue, renewalOverdue } from "../renewal/timing.js";
import { timerDelay } from "../time.js";
import { type Grant, Holder } from "./holder.js";
import { RENEW } from "./programs.js";

/** A lease of this many milliseconds leaves the thread time to start and to connect, even on a busy machine. */
const LONG_LEASE = 10_000;

/** Operations with the same params touch the same keys. */
const extraOperations = new WeakMap<Params, string>();

const UNHEARD: Listener = { onRenewed() {}, onRefused() {} };

/** The leases of one guard. The renewal thread keeps them; a timer here looks after those that it could not. */
export class Renewer {
  private readonly holders: Holder[] = [];
  private readonly places = new Map<Program, Map<Partition, number>>();
  private joined: { thread: RenewalThread; link: number } | undefined;
  private connecting: Promise<void> | undefined;
  private isConnected = false;
  private isClosed = false;
  private timer: NodeJS.Timeout | undefined;
  private timerAt = Number.POSITIVE_INFINITY;

  constructor(private readonly engine: Engine) {}

  get size(): number {
    return this.holders.length;
  }

  /** If not, wait for `connect` before claiming such a lease. */
  isReadyFor(length: number): boolean {
    return length >= LONG_LEASE || this.isConnected;
  }

  async connect(): Promise<void> {
    await this.engine.open();
    const { thread, link } = this.join();
    this.connecting ??= thread.connect(link);
    await this.connecting;
    this.isConnected = true;
  }

  /** Keeps a lease of `length` milliseconds until its holder finishes or stops. */
  hold(key: string, token: string, length: number, grant: Grant, partition?: Partition): Holder {
    const home = partition ?? this.engine.opened.partitionOf(key);
    const place = this.placeOf(RENEW, home);
    const holder = new Holder(this.engine, key, token, length, grant, home);
    const renewAt = renewalDue(grant.sentAt, length);
    holder.slot = this.join().thread.keep({ place, token, key, extra: "", length, renewAt }, holder);
    holder.index = this.holders.push(holder) - 1;
    this.checkBy(renewalOverdue(grant.sentAt, length));
    return holder;
  }

  remove(holder: Holder): void {
    if (holder.slot === undefined) return;
    this.joined?.thread.drop(holder.slot);
    holder.slot = undefined;
    const last = this.holders.pop() as Holder;
    if (last !== holder) {
      this.holders[holder.index] = last;
      last.index = holder.index;
    }
  }

  /**
   * Has the thread run an operation at the pace of a lease of `length`, whatever it answers. Returns the way to end
   * that.
   */
  repeat(program: Program, operation: Operation & { token: string }, length: number, partition: Partition): () => void {
    const { key, token, params, touches = [] } = operation;
    const place = this.placeOf(program, partition);
    const extra =
      extraOperations.get(params) ?? JSON.stringify({ fields: params.fields, touches } satisfies ExtraOperation);
    extraOperations.set(params, extra);
    const { thread } = this.join();
    const renewAt = renewalDue(performance.now(), length);
    const slot: Slot = thread.keep({ place, token, key, extra, length, renewAt }, UNHEARD);
    return () => thread.drop(slot);
  }

  catchUp(): void {
    this.joined?.thread.catchUp();
  }

  close(reason: OnceguardError): void {
    this.isClosed = true;
    for (const holder of [...this.holders]) {
      this.remove(holder);
      holder.abort(reason);
    }
    clearTimeout(this.timer);
    this.joined?.thread.closeLink(this.joined.link);
  }

  private join(): { thread: RenewalThread; link: number } {
    if (this.isClosed) throw closed();
    if (this.joined === undefined) {
      const thread = RenewalThread.get();
      this.joined = { thread, link: thread.addLink(this.engine.secondLinkSettings(), this.engine.warn) };
    }
    return this.joined;
  }

  private placeOf(program: Program, partition: Partition): number {
    let id = this.places.get(program)?.get(partition);
    if (id === undefined) {
      const { thread, link } = this.join();
      id = thread.addPlace({ link, prefix: partition.prefix, lua: program.lua });
      this.places.set(program, (this.places.get(program) ?? new Map()).set(partition, id));
    }
    return id;
  }

  /** Makes sure that the timer fires by `time`, on the clock of `performance.now()`. */
  private checkBy(time: number): void {
    if (time >= this.timerAt) return;
    clearTimeout(this.timer);
    this.timerAt = time;
    this.timer = setTimeout(this.check, timerDelay(time - performance.now())).unref();
  }

  private readonly check = (): void => {
    let next = Number.POSITIVE_INFINITY;
    this.timerAt = next;
    const now = performance.now();
    for (const holder of [...this.holders]) next = Math.min(next, holder.attend(now));
    this.checkBy(next);
  };
}
