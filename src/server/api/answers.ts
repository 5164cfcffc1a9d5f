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
  /** Saves measuring the everyday outcomes one by one. */
  isSmall?(outcome: Outcome): boolean;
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

  /** Sends as JSON what `build` gives: the result of one `run`, or an array of them. */
  async send(reply: FastifyReply, build: (answer: Answer) => Promise<unknown>): Promise<string | Buffer> {
    const answer = new Answer(this);
    let body: string | Buffer = "";
    try {
      const text = textOf(await build(answer));
      reply.type("application/json; charset=utf-8");
      // Node would keep a string on the heap, beside the bytes that it makes of it.
      body = text.length <= SMALL_ANSWER ? text : Buffer.from(text);
      return body;
    } finally {
      this.stoppable.delete(answer);
      answer.resize(typeof body === "string" ? 0 : body.length);
      if (typeof body !== "string") whenEnded(reply.raw.setTimeout(MAX_STALL), () => answer.resize(0));
    }
  }
}

class Measured {
  constructor(
    readonly text: string,
    readonly status: unknown,
  ) {}
}

function textOf(result: unknown): string {
  if (result instanceof Measured) return result.text;
  const hasTexts = Array.isArray(result) && result.some((item) => item instanceof Measured);
  return hasTexts ? `[${result.map(textOf).join(",")}]` : stringifyJson(result);
}

export class Answer {
  #bytes = 0;
  #stopping: AbortController | undefined;
  #isFollowing = false;

  constructor(private readonly all: Answers) {}

  /** Resolves with the outcome, or with its text where that had to be measured. */
  run<Input, Outcome>(
    large: Large<Input, Outcome> | undefined,
    input: Input,
    start: () => Promise<Outcome>,
  ): Promise<Outcome | Measured> {
    if (large === undefined) return start();
    const expected = large.expected?.(input);
    if (!expected) return this.#measure(large, start);
    const deadline = performance.now() + MAX_QUEUED;
    return this.all.expected.spend(expected, () => {
      if (performance.now() > deadline)
        throw overloaded("The call waited too long behind others, and was not started.");
      return this.#measure(large, start);
    });
  }

  /** Counts this many bytes for the answer, in place of those before. */
  resize(bytes: number): void {
    this.all.held += bytes - this.#bytes;
    this.#bytes = bytes;
    if (this.all.held >= MAX_HELD) for (const answer of this.all.stoppable) answer.#stop();
    else if (bytes >= MAX_ANSWER) this.#stop();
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

  #measure<Outcome>(large: Large<never, Outcome>, start: () => Promise<Outcome>): Promise<Outcome | Measured> {
    if (!large.alwaysStarts) this.refuseIfFull();
    return start().then((outcome) => {
      if (large.isSmall?.(outcome)) return outcome;
      const text = stringifyJson(outcome);
      if (text.length > SMALL_OUTCOME && large.changedNothing?.(outcome)) this.refuseIfFull();
      this.resize(this.#bytes + Buffer.byteLength(text));
      return new Measured(text, (outcome as { status?: unknown }).status);
    });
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
