// Every refusal and fault of the service, as RFC 9457 problem details.
import { STATUS_CODES } from "node:http";
import { z } from "zod";
import { type ErrorCode, OnceguardError } from "../core/index.js";
import { advisedMessage } from "../local-redis/index.js";

export const PROBLEM_TYPE = "application/problem+json";

export const problemSchema = z
  .object({
    title: z.string(),
    status: z.int(),
    code: z.string().describe("Stable across releases."),
    detail: z.string().describe("The cause and the next step, for a person."),
    outcomeUnknown: z.literal(true).optional().describe("The call may have taken effect all the same."),
    value: z.unknown().optional().describe("What the call achieved before the fault."),
  })
  .meta({ id: "Problem" });
export type Problem = z.infer<typeof problemSchema>;

/** A refusal that only HTTP has. The core's own are `OnceguardError`s. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly code:
      | ErrorCode
      | "UNAUTHORIZED"
      | "BAD_SIGNATURE"
      | "MISSING_KEY"
      | "NOT_FOUND"
      | "METHOD_NOT_ALLOWED"
      | "OVERLOADED",
    message: string,
  ) {
    super(message);
  }
}

/** For a call that has changed nothing. */
export function overloaded(cause: string): Refusal {
  return new Refusal(503, "OVERLOADED", `${cause} Send it again.`);
}

/** Any other code is a full backlog or a fault of Redis, and gets 503: callers and senders try again. */
const STATUS_BY_CODE: Partial<Record<ErrorCode, number>> = {
  INVALID_ARGUMENT: 400,
  LEASE_LOST: 409,
  WRONG_TYPE: 409,
  LIMIT_EXCEEDED: 413,
};

export function problem(status: number, code: string, detail: string): Problem {
  return { title: STATUS_CODES[status] ?? "Error", status, code, detail };
}

export function problemOf(error: unknown): Problem {
  if (error instanceof Refusal) return problem(error.status, error.code, error.message);
  if (error instanceof OnceguardError) {
    return {
      ...problem(STATUS_BY_CODE[error.code] ?? 503, error.code, advisedMessage(error)),
      ...(error.outcomeUnknown && { outcomeUnknown: true }),
      ...(error.value !== undefined && { value: error.value }),
    };
  }
  // Fastify marks the requests that it could not read.
  const { statusCode = 500, message = "" } = error as { statusCode?: number; message?: string };
  if (statusCode === 413) return problem(413, "LIMIT_EXCEEDED", "The body is larger than maxBody allows.");
  if (statusCode < 500) return problem(statusCode, "INVALID_ARGUMENT", message);
  return problem(500, "INTERNAL", "The service met a fault that it did not expect. Its log has the details.");
}
