// The three kinds of endpoint. Each is declared once, and that declaration checks requests and writes the OpenAPI text.
import type { FastifyInstance, FastifyReply, FastifyRequest, FastifySchema } from "fastify";
import { z } from "zod";
import type { Actor, Guard } from "../../core/index.js";
import { overLimit } from "../../core/index.js";
import type { Context } from "../context.js";
import { PROBLEM_TYPE, problemOf, problemSchema } from "../problem.js";
import { type Answer, Answers, type Large } from "./answers.js";
import { type Backlog, Backlogs } from "./backlogs.js";
import { actor } from "./fields.js";
import { checked, itemReader, readBody } from "./input.js";
import { Pacer } from "./pacer.js";
import { type StreamFormat, sendStream } from "./stream.js";
import { Views } from "./views.js";

const MAX_BULK = 1000;

type Input<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;
type Fields = Actor & { wait?: unknown; signal?: AbortSignal };

interface Declaration<Shape extends z.ZodRawShape, Output extends z.ZodType> {
  summary: string;
  input: Shape;
  output: Output;
}

export interface Answering<Shape extends z.ZodRawShape = z.ZodRawShape, Output extends z.ZodType = z.ZodType>
  extends Declaration<Shape, Output> {
  /** It waits even without a `wait`. A call that waits gets a `signal`, for when its client leaves or the service stops. */
  waits?: true;
  large?: Large<Input<Shape>, z.output<Output>>;
  run(guard: Guard, input: Input<Shape>): Promise<z.output<Output>>;
}

interface Streaming<Shape extends z.ZodRawShape, Output extends z.ZodType> extends Declaration<Shape, Output> {
  format: StreamFormat;
  /** Yields text to send. The first piece, which may be empty, commits the answer to 200. */
  run(guard: Guard, input: Input<Shape>, signal: AbortSignal, stream: StreamContext): AsyncIterable<string>;
}

interface StreamContext {
  headers: FastifyRequest["headers"];
  /** A source that buffers sets `bytes`. */
  backlog: Backlog;
}

const failedItem = z.object({ status: z.literal("error"), error: problemSchema });
const problems = { description: "A refusal or fault.", content: { [PROBLEM_TYPE]: { schema: problemSchema } } };

export class Endpoints {
  readonly #views: Views;
  readonly #pacer = new Pacer();
  readonly #answers = new Answers();
  readonly #backlogs = new Backlogs();

  constructor(
    private readonly app: FastifyInstance,
    readonly context: Context,
  ) {
    this.#views = new Views(context.guard);
  }

  /** A POST of one JSON object, or of an array of them: a bulk call, whose items start in order and fail alone. */
  call<Shape extends z.ZodRawShape, Output extends z.ZodType>(path: string, spec: Answering<Shape, Output>): void {
    const { schema: item, read } = itemReader({ ...spec.input, ...actor });
    const { metrics, log } = this.context;
    const outcomes = new Set(["error", ...statusesOf(spec.output)]);

    const run = (given: unknown, reply: FastifyReply, answer: Answer, isBulk = false): Promise<unknown> => {
      const fields = read(given) as Fields;
      const guard = this.#views.of(reply.request.ip, fields.who, fields.link);
      const input = withoutActor(fields);
      if (spec.waits || input.wait !== undefined) input.signal = this.context.openCalls.signalFor(reply.raw);
      const wanted = spec.large?.signal;
      if (wanted === "always" || (wanted && isBulk)) input.signal = answer.signal(input.signal);
      return answer.run(spec.large, input as Input<Shape>, () => spec.run(guard, input as Input<Shape>));
    };
    const counted = (result: unknown): unknown => {
      const { status } = result as { status: string };
      if (outcomes.has(status)) metrics.outcomes.add(path, status);
      return result;
    };
    const failed = (fault: unknown): unknown => {
      const error = problemOf(fault);
      if (error.status === 500) log.error({ err: fault, path }, "An item of a bulk call failed.");
      return counted({ status: "error", error });
    };
    const runAll = async (items: unknown[], reply: FastifyReply, answer: Answer): Promise<unknown[]> => {
      // Even small outcomes add up.
      if (spec.large !== undefined) answer.refuseIfFull();
      const started = items.map((each) => {
        try {
          return run(each, reply, answer, true).then(counted, failed);
        } catch (fault) {
          return failed(fault);
        }
      });
      return Promise.all(started);
    };

    const answers = z.union([spec.output, z.array(z.union([spec.output, failedItem]))]);
    const body = z.union([item, z.array(item).max(MAX_BULK)]);
    this.app.post(path, { schema: { ...describe(path, spec, answers), body } }, (request, reply) => {
      const given = readBody(request);
      if (!Array.isArray(given)) return this.#answers.send(reply, (answer) => run(given, reply, answer).then(counted));
      if (given.length > MAX_BULK) throw overLimit("The bulk call", given.length, "items", MAX_BULK);
      return this.#answers.send(reply, (answer) => this.#pacer.run(given.length, () => runAll(given, reply, answer)));
    });
  }

  /** A GET that changes nothing. */
  read<Shape extends z.ZodRawShape, Output extends z.ZodType>(path: string, spec: Answering<Shape, Output>): void {
    const querystring = z.strictObject(spec.input);
    this.app.get(path, { schema: { ...describe(path, spec, spec.output), querystring } }, (request, reply) => {
      reply.header("cache-control", "no-store");
      const input = checked(querystring, request.query) as Input<Shape>;
      return this.#answers.send(reply, (answer) =>
        answer.run(spec.large, input, () => spec.run(this.context.guard, input)),
      );
    });
  }

  /** A GET whose answer is sent as it is found. `output` describes one of its items. */
  stream<Shape extends z.ZodRawShape, Output extends z.ZodType>(path: string, spec: Streaming<Shape, Output>): void {
    const querystring = z.strictObject(spec.input);
    const schema = { ...describe(path, spec, spec.output, spec.format.type), querystring };
    this.app.get(path, { schema }, (request, reply) => {
      const input = checked(querystring, request.query) as Input<Shape>;
      const signal = this.context.openCalls.signalFor(reply.raw);
      const backlog = { bytes: () => 0 };
      const pieces = spec.run(this.context.guard, input, signal, { headers: request.headers, backlog });
      const whileBehind = (caughtUp: Promise<unknown>) => this.#backlogs.during(caughtUp, reply.raw, backlog);
      return sendStream(reply, spec.format, pieces, signal, whileBehind);
    });
  }
}

/** Most items name no actor, and copying each would cost a bulk call a tenth of its speed. */
function withoutActor(fields: Fields): Fields {
  if (!("who" in fields || "link" in fields)) return fields;
  const { who: _who, link: _link, ...rest } = fields;
  return rest;
}

function describe(path: string, { summary }: { summary: string }, schema: z.ZodType, type = "application/json") {
  const [, , feature = "", ...verbs] = path.split(/[/.-]/);
  return {
    summary,
    tags: [feature],
    operationId: feature + verbs.map((verb) => verb[0]?.toUpperCase() + verb.slice(1)).join(""),
    response: { 200: { description: "The outcome.", content: { [type]: { schema } } }, default: problems },
  } satisfies FastifySchema;
}

/** The words that the schema allows as `status`. Only these become labels: a tracker's status is the caller's text. */
function statusesOf(schema: z.core.$ZodType): unknown[] {
  if (schema instanceof z.ZodUnion) return schema.options.flatMap(statusesOf);
  return schema instanceof z.ZodObject && schema.shape.status instanceof z.ZodLiteral
    ? [...schema.shape.status.values]
    : [];
}
