// Limits on answers, each and all together, from the first outcome until the client has read the last byte.
//
// Invariant: an outcome that changed something always reaches its answer. So a full answer refuses an item before it
// starts, or leaves out an outcome that changed nothing. Either way the item can be sent again.
import { setMaxListeners } from "node:events";
import { performance } from "node:perf_hooks";
import type { FastifyReply } from "fastify";
import { SizeLimit } from "../../core/index.js";
import { stringifyJson } from "../json.js";
import { overloaded } from "../problem.js";
import { whenEnded } from "../response-end.js";
import { MAX_STALL } from "./stream.js";

export const MB: number = 1024 * 1024;
export const MAX_ANSWER: number = 16 * MB;
const MAX_HELD = 64 * MB;
/** For what is on its way from Redis, by the most that each item can bring. */
const MAX_EXPECTED = 128 * MB;
/** While Redis is away, each item holds its room until it times out. Those behind must not start long after. */
const MAX_QUEUED = 10_000;
/** An outcome of this size takes little more room than the refusal that would replace it. */
const SMALL_OUTCOME = 1024;
/** The kernel takes an answer of this size at once. */
const SMALL_ANSWER = 64 * 1024;

/** How an endpoint whose outcomes can be large is kept within the limits. */
export interface Large<Input = never, Outcome = never> {
  /** The most bytes that an item brings at once. 0 for one that may wait, since others would wait for it. */
  expected?(input: Input): number;
  changedNothing?(outcome: Outcome): boolean;
  /** Only outcomes that changed nothing are large, and the core reads those a few at a time. So it always starts. */
  alwaysStarts?: true;
  /** When it gets a `signal`, which keeps it from asking Redis for more once the answer is full. */
  signal?: "always" | "in bulk";
}

/** For a look at a key, whose result has up to 4 MiB. */
export const ONE_RECORD = { expected: (): number => 4 * MB, changedNothing: (): boolean => true };

export class Answers {
  held = 0;
  readonly expected: SizeLimit = new SizeLimit(MAX_EXPECTED);
  /** Those that have a signal to abort. */
  readonly stoppable = new Set<Answer>();

  /** Sends the JSON text that `build` makes of the items that it runs. */
  async send(reply: FastifyReply, build: (answer: Answer) => Promise<string>): Promise<string | Buffer> {
    const answer = new Answer(this);
    let text = "";
    try {
      text = await build(answer);
      reply.type("application/json; charset=utf-8");
      // Node would keep a string on the heap, beside the bytes that it makes of it.
      return text.length <= SMALL_ANSWER ? text : Buffer.from(text);
    } finally {
      this.stoppable.delete(answer);
      if (text.length <= SMALL_ANSWER) answer.release();
      else whenEnded(reply.raw.setTimeout(MAX_STALL), () => answer.release());
    }
  }
}

export class Answer {
  #bytes = 0;
  #stopping: AbortController | undefined;
  #isFollowing = false;

  constructor(private readonly all: Answers) {}

  /** Resolves with the text of the outcome. */
  run<Input, Outcome>(
    large: Large<Input, Outcome> | undefined,
    input: Input,
    start: () => Promise<Outcome>,
    onOutcome?: (outcome: Outcome) => void,
  ): Promise<string> {
    const task = (): Promise<string> => {
      if (large !== undefined && !large.alwaysStarts) this.refuseIfFull();
      return start().then((outcome) => {
        const text = stringifyJson(outcome);
        if (text.length > SMALL_OUTCOME && large?.changedNothing?.(outcome)) this.refuseIfFull();
        onOutcome?.(outcome);
        return this.add(text);
      });
    };
    const expected = large?.expected?.(input);
    if (!expected) return task();
    const deadline = performance.now() + MAX_QUEUED;
    return this.all.expected.spend(expected, () => {
      if (performance.now() > deadline)
        throw overloaded("The call waited too long behind others, and was not started.");
      return task();
    });
  }

  add(text: string): string {
    const bytes = text.length > SMALL_OUTCOME ? Buffer.byteLength(text) : text.length;
    this.#bytes += bytes;
    this.all.held += bytes;
    if (this.all.held >= MAX_HELD) for (const answer of this.all.stoppable) answer.#stop();
    else if (this.#bytes >= MAX_ANSWER) this.#stop();
    return text;
  }

  refuseIfFull(): void {
    const refusal = this.#refusal();
    if (refusal !== undefined) throw refusal;
  }

  /** Aborts when the answer is full, or with `other`, which is the same for every item that has one. */
  signal(other: AbortSignal | undefined): AbortSignal {
    if (this.#stopping === undefined) {
      this.#stopping = new AbortController();
      setMaxListeners(0, this.#stopping.signal);
      this.all.stoppable.add(this);
    }
    const stopping = this.#stopping;
    if (other !== undefined && !this.#isFollowing) {
      this.#isFollowing = true;
      if (other.aborted) stopping.abort(other.reason);
      else other.addEventListener("abort", () => stopping.abort(other.reason));
    }
    return stopping.signal;
  }

  release(): void {
    this.all.held -= this.#bytes;
    this.#bytes = 0;
  }

  #stop(): void {
    if (this.all.stoppable.delete(this)) this.#stopping?.abort(this.#refusal());
  }

  #refusal(): Error | undefined {
    if (this.#bytes >= MAX_ANSWER) {
      return overloaded(`The answer has reached ${MAX_ANSWER / MB} MiB, and has no room for this item.`);
    }
    if (this.all.held < MAX_HELD) return undefined;
    return overloaded(`This copy of the service holds ${MAX_HELD / MB} MiB of answers that clients have yet to read.`);
  }
}
