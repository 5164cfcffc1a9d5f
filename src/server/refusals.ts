// Whatever stops a request, its answer is a problem.
import type { Socket } from "node:net";
import type { FastifyInstance, FastifyReply, FastifyServerOptions } from "fastify";
import { formatDuration } from "../core/index.js";
import type { Context } from "./context.js";
import { stringifyJson } from "./json.js";
import { PROBLEM_TYPE, type Problem, problem, problemOf } from "./problem.js";

export const MAX_HEADER_BYTES = 32 * 1024;

/** For what is turned away before it has a route. */
export function earlyRefusals(requestTimeout: number): FastifyServerOptions {
  return {
    clientErrorHandler: (error, socket) => refuseConnection(error.code, socket, requestTimeout),
    frameworkErrors: ({ statusCode = 400 }, _, reply) =>
      sendProblem(reply, problem(statusCode, "INVALID_ARGUMENT", "The request's path cannot be read.")),
  };
}

function sendProblem(reply: FastifyReply, body: Problem): void {
  if (body.status === 503 || body.status === 429) reply.header("retry-after", "5");
  reply.code(body.status).type(PROBLEM_TYPE).send(stringifyJson(body));
}

export function answerErrors(app: FastifyInstance, { log }: Context): void {
  app.setNotFoundHandler(({ method, url }, reply) => {
    const allowed = ["GET", "POST"].find((other) => app.hasRoute({ method: other, url: url.replace(/\?.*/, "") }));
    if (allowed) {
      return sendProblem(
        reply.header("allow", allowed),
        problem(405, "METHOD_NOT_ALLOWED", `Send this as ${allowed}.`),
      );
    }
    const advice = url.startsWith("/hooks")
      ? "The address must end in a route's name, in the letter case of the configuration."
      : "/openapi.json lists the calls.";
    sendProblem(reply, problem(404, "NOT_FOUND", `Nothing answers ${method} here. ${advice}`));
  });
  app.setErrorHandler((error: Error & { code?: string }, { routeOptions }, reply) => {
    const body = problemOf(error);
    if (error.code === "FST_ERR_CTP_BODY_TOO_LARGE") body.detail += ` The limit is ${routeOptions.bodyLimit} bytes.`;
    if (body.status === 500) log.error({ err: error, path: routeOptions.url }, "A request failed.");
    sendProblem(reply, body);
  });
}

function parserProblem(code: string, requestTimeout: number): Problem {
  switch (code) {
    case "ERR_HTTP_REQUEST_TIMEOUT":
      return problem(408, "TIMEOUT", `The request did not arrive within ${formatDuration(requestTimeout)}.`);
    case "HPE_HEADER_OVERFLOW":
      return problem(431, "LIMIT_EXCEEDED", `The headers are larger than ${MAX_HEADER_BYTES} bytes.`);
    case "HPE_INVALID_URL":
      return problem(400, "INVALID_ARGUMENT", "The path or query holds a character that must be percent-encoded.");
    default:
      return problem(400, "INVALID_ARGUMENT", "The request is not valid HTTP/1.1. This port does not speak TLS.");
  }
}

/** There is no request to answer yet. */
function refuseConnection(code: string, socket: Socket, requestTimeout: number): void {
  const body = parserProblem(code, requestTimeout);
  const text = stringifyJson(body);
  const head = `HTTP/1.1 ${body.status} ${body.title}\r\nConnection: close\r\nContent-Type: ${PROBLEM_TYPE}`;
  if (socket.writable) socket.write(`${head}\r\nContent-Length: ${text.length}\r\n\r\n${text}`);
  socket.destroy();
}
