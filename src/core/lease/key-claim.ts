// The claim of a once key or a lock, for work in this process or by hand.
import { performance } from "node:perf_hooks";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Engine } from "../engine/engine.js";
import { forward, type Operation, type Receiver, type Result } from "../engine/operation.js";
import type { Program } from "../engine/program.js";
import type { Session } from "../session.js";
import { acquire, type Claim, isGranted } from "./claim.js";
import type { Holder } from "./holder.js";
import { RENEW, RENEW_PARAMS } from "./programs.js";

/** For how many milliseconds pieces of work may follow each other before the event loop gets a turn. */
const LONGEST_TURN = 20;

type ClaimOperation = Operation & { token: string };

/** What the claims with one set of options share. */
export interface ClaimPlan {
  session: Session;
  program: Program;
  lease: number;
  wait: number;
  /** Claims again and again, until the deadline on the clock of `performance.now()`. */
  claimAndWait(operation: ClaimOperation, deadline: number, signal: AbortSignal | undefined): Promise<Result>;
}

export class KeyClaim implements Claim<Result> {
  /** Set when `forWork` was granted the key. */
  holder: Holder | undefined;
  isHeldHere = false;
  private isRepeatable = false;
  private readyAt = 0;
  private readonly deadline: number;

  constructor(
    private readonly plan: ClaimPlan,
    private readonly operation: ClaimOperation,
    private readonly signal: AbortSignal | undefined,
  ) {
    signal?.throwIfAborted();
    this.deadline = plan.wait && performance.now() + plan.wait;
  }

  get engine(): Engine {
    return this.plan.session.engine;
  }

  get length(): number {
    return this.plan.lease;
  }

  /** A caller that made its `own` token can repeat the claim after a fault, so the key is not ours to give back. */
  byHand(own: string | undefined): Promise<Result> {
    this.isRepeatable = own !== undefined;
    return acquire(this);
  }

  /** Before the work starts, take turns for as long as `isInLongTurn`. */
  forWork(): Promise<Result> {
    this.isHeldHere = true;
    return acquire(this);
  }

  /** The grants of a batch arrive together. If their work blocks, what has finished could not be recorded until all has. */
  get isInLongTurn(): boolean {
    return this.holder !== undefined && performance.now() - this.readyAt > LONGEST_TURN;
  }

  /** Lets the event loop run, and claims again if the lease was lost while other work had it. */
  async takeTurn(grant: Result): Promise<Result> {
    await nextTurn();
    this.readyAt = performance.now();
    if (this.holder?.isTrusted) return grant;
    this.holder?.stop();
    this.holder = undefined;
    return this.forWork();
  }

  ask(receiver: Receiver): void {
    const { plan, operation } = this;
    if (plan.wait === 0) this.engine.send(plan.program, operation, receiver);
    else forward(plan.claimAndWait(operation, this.deadline, this.signal), receiver);
  }

  accept(answer: Result): Result {
    if (!this.isHeldHere || !isGranted(answer)) return answer;
    this.holder = this.engine.renewer.hold(this.operation.key, this.operation.token, this.length, answer);
    this.readyAt = answer.readAt;
    return answer;
  }

  renewUnread(): (() => void) | undefined {
    const { engine, operation } = this;
    if (!operation.params.fields.hold) return undefined;
    const renewal = { key: operation.key, token: operation.token, params: RENEW_PARAMS };
    return engine.renewer.repeat(RENEW, renewal, this.length, engine.opened.partitionOf(operation.key));
  }

  withdraw(): void {
    if (this.isRepeatable) return;
    const { engine, plan, operation } = this;
    const action = operation.params.fields.action.replace(".claim", ".release");
    const params = plan.session.params({ action, withdraw: true });
    engine.runUntilAnswered(plan.program, { key: operation.key, token: operation.token, params }).catch(engine.warn);
  }
}
