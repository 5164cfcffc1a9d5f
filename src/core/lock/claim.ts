// The order of waiters is kept in Redis. Of one client's waiters on a key only the oldest polls, which keeps them all
// alive there; the others sleep until they are woken or become the oldest. So a long queue costs no more than a short.
import { performance } from "node:perf_hooks";
import type { Engine } from "../engine/engine.js";
import type { Params, Result } from "../engine/operation.js";
import { Program } from "../engine/program.js";
import { POLL_INTERVAL, type Watch } from "../engine/wakeups.js";
import { Fifo } from "../fifo.js";
import { type Key, keyText } from "../key.js";
import { type ClaimPlan, KeyClaim } from "../lease/key-claim.js";
import { leaseRule, waitRule } from "../lease/rules.js";
import { abortSignal, integer, type Settings } from "../options.js";
import type { Session } from "../session.js";
import lua from "./lock.lua";

export const LOCK: Program = new Program(lua).highVolume();

export const lockRules = { lease: leaseRule, wait: waitRule, limit: integer(1, { max: 1000 }) };
export type LockSettings = Settings<typeof lockRules>;

export function lockField(key: Key): string {
  return `lock:${keyText(key)}`;
}

interface Waiter {
  watch: Watch;
  hasLeft: boolean;
}

const linesByEngine = new WeakMap<Engine, Map<string, Fifo<Waiter>>>();

/** Claims locks with one set of settings. */
export class LockClaimer implements ClaimPlan {
  readonly program: Program = LOCK;
  readonly lease: number;
  readonly wait: number;
  private readonly params: Params;
  private readonly engine: Engine;
  private readonly waitingParams: Params[] = [];

  constructor(
    readonly session: Session,
    { lease, wait, limit }: LockSettings,
  ) {
    [this.engine, this.lease, this.wait] = [session.engine, lease, wait];
    this.params = session.startParams({ action: "lock.claim", lease, limit });
  }

  claim(key: string, token: string, signal: AbortSignal | undefined): KeyClaim {
    return new KeyClaim(this, { key, token, params: this.params }, abortSignal(signal));
  }

  async claimAndWait(
    { key, token }: { key: string; token: string },
    deadline: number,
    signal: AbortSignal | undefined,
  ): Promise<Result> {
    const waiter = { watch: this.engine.wakeups.watch(token), hasLeft: false };
    const line = this.join(key, waiter);
    let turn: string | undefined;
    try {
      for (;;) {
        const params = this.paramsToWait(line.first === waiter);
        const answer = await this.engine.run(LOCK, { key, token, params, payload: turn });
        if (answer.outcome !== "queued") return answer;
        turn = String(Number(answer.detail));
        const left = deadline - performance.now();
        if (left <= 0) return await this.leaveQueue(key, token, turn);
        await waiter.watch.sleep(line.first === waiter ? Math.min(left, POLL_INTERVAL) : left, signal);
        signal?.throwIfAborted();
      }
    } catch (error) {
      // If this fails too, the place is dropped as dead.
      if (turn !== undefined) this.leaveQueue(key, token, turn).catch(() => {});
      throw error;
    } finally {
      this.leaveLine(key, line, waiter);
    }
  }

  private paramsToWait(isFirst: boolean): Params {
    const { inbox, isListening } = this.engine.wakeups;
    // On a Cluster, PUBLISH counts only the listeners of one node.
    const isSubscribed = isListening && !this.engine.connection.isCluster;
    const variant = Number(isFirst) + 2 * Number(isSubscribed);
    this.waitingParams[variant] ??= this.session.startParams({ ...this.params.fields, inbox, isFirst, isSubscribed });
    return this.waitingParams[variant];
  }

  private leaveQueue(key: string, token: string, turn: string): Promise<Result> {
    const params = this.session.params({ action: "lock.leave", inbox: this.engine.wakeups.inbox });
    return this.engine.run(LOCK, { key, token, params, payload: turn });
  }

  private join(key: string, waiter: Waiter): Fifo<Waiter> {
    const lines = linesByEngine.get(this.engine) ?? new Map<string, Fifo<Waiter>>();
    const line = lines.get(key) ?? new Fifo();
    linesByEngine.set(this.engine, lines.set(key, line));
    line.push(waiter);
    return line;
  }

  private leaveLine(key: string, line: Fifo<Waiter>, waiter: Waiter): void {
    waiter.watch.stop();
    waiter.hasLeft = true;
    if (line.first !== waiter) return;
    while (line.first?.hasLeft) line.shift();
    if (line.first === undefined) linesByEngine.get(this.engine)?.delete(key);
    else line.first.watch.wake();
  }
}
