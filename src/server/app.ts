// The HTTP server: its limits, its errors, and which paths need the token.
import type { Socket } from "node:net";
import swagger from "@fastify/swagger";
import Fastify, { type FastifyBodyParser, type FastifyInstance, type FastifyReply } from "fastify";
import { jsonSchemaTransform, jsonSchemaTransformObject } from "fastify-type-provider-zod";
import { version } from "../../package.json";
import { formatDuration } from "../core/index.js";
import { registerApi } from "./api/index.js";
import type { Context } from "./context.js";
import { registerDashboard } from "./dashboard.js";
import { registerHooks } from "./gateway/hooks.js";
import { registerHealth, registerMetrics } from "./health.js";
import { stringifyJson } from "./json.js";
import { PROBLEM_TYPE, type Problem, problem, problemOf } from "./problem.js";
import { requireToken } from "./token.js";

const MAX_CONNECTIONS = 16_384;
const MAX_HEADER_BYTES = 32 * 1024;
const PLAIN_TYPE = /^[\w.+-]+\/[\w.+-]+(?:; ?charset=[\w-]+)?$/;

export async function buildApp(context: Context): Promise<FastifyInstance> {
  const { maxBody, requestTimeout } = context.config.server;
  const app = Fastify({
    bodyLimit: maxBody,
    requestTimeout,
    http: { requestTimeout, connectionsCheckingInterval: 500, maxHeaderSize: MAX_HEADER_BYTES },
    exposeHeadRoutes: false,
    // While draining, a request on an open connection is still served.
    return503OnClosing: false,
    clientErrorHandler: (error, socket) => refuseConnection(error.code, socket, requestTimeout),
    frameworkErrors: ({ statusCode = 400 }, _, reply) =>
      sendProblem(reply, problem(statusCode, "INVALID_ARGUMENT", "The request's path cannot be read.")),
  });
  app.server.maxConnections = MAX_CONNECTIONS;

  takeBodiesAsBytes(app);
  // Handlers apply the schemas themselves, so that one bad item of a bulk call fails alone.
  app.setValidatorCompiler(() => () => true);
  app.setSerializerCompiler(() => stringifyJson);
  answerErrors(app, context);
  timeRequests(app, context);

  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "Onceguard", version, description: "Run-once guards, locks, queues and their audit log." },
      servers: [{ url: "/" }],
      components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
      security: [{ token: [] }],
    },
    transform: jsonSchemaTransform,
    transformObject: jsonSchemaTransformObject,
  });

  registerHealth(app, context);
  registerHooks(app, context);
  await app.register(async (scope) => registerDashboard(scope, context));
  await app.register(async (guarded) => {
    guarded.addHook("onRequest", requireToken(context.token));
    guarded.get("/openapi.json", { schema: { hide: true } }, async () => app.swagger());
    registerMetrics(guarded, context);
    registerApi(guarded, context);
  });
  return app;
}

/** Whatever their type and method: the gateway needs them unchanged, and the API reads only JSON. */
function takeBodiesAsBytes(app: FastifyInstance): void {
  app.addHttpMethod("GET", { hasBody: true, overrideExisting: true });
  app.removeAllContentTypeParsers();
  const parser = inTurns();
  // Fastify remembers which parser a type has, unless that is the catch-all.
  for (const type of ["application/json", "*"]) app.addContentTypeParser(type, { parseAs: "buffer" }, parser);
  // Fastify refuses a type such as "json" before it asks any parser, so it sees only plain ones. `raw.headers` keeps
  // what was sent.
  app.addHook("onRequest", (request, _, done) => {
    const type = request.raw.headers["content-type"];
    if (type !== undefined && !PLAIN_TYPE.test(type)) request.headers = { "content-type": "application/octet-stream" };
    done();
  });
}

/**
 * Hands on together all the bodies that one turn of the event loop has read. Handled as it came, each would go to Redis
 * in a write of its own whenever none is under way.
 */
function inTurns(): FastifyBodyParser<Buffer> {
  const waiting: (() => void)[] = [];
  const handOn = (): void => {
    for (const next of waiting.splice(0)) next();
  };
  return (_, body, done) => {
    if (waiting.push(() => done(null, body)) === 1) setImmediate(handOn);
  };
}

function sendProblem(reply: FastifyReply, body: Problem): void {
  if (body.status === 503 || body.status === 429) reply.header("retry-after", "5");
  reply.code(body.status).type(PROBLEM_TYPE).send(stringifyJson(body));
}

function answerErrors(app: FastifyInstance, { log }: Context): void {
  app.setNotFoundHandler(({ method, url }, reply) => {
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

/** By the route's path, never the request's: a query may hold a secret. */
function timeRequests(app: FastifyInstance, { metrics, log }: Context): void {
  const logsRequests = log.isLevelEnabled("debug");
  app.addHook("onRoute", (route) => {
    const path = route.url;
    route.onResponse = [route.onResponse ?? []].flat().concat(({ method }, reply, done) => {
      const { statusCode: status, elapsedTime: ms } = reply;
      metrics.requests.observe({ path, status }, ms / 1000);
      if (logsRequests) log.debug({ method, path, status, ms }, "Answered a request.");
      done();
    });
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

/** For what Node turns away before there is a request to answer. */
function refuseConnection(code: string, socket: Socket, requestTimeout: number): void {
  const body = parserProblem(code, requestTimeout);
  const text = stringifyJson(body);
  const head = `HTTP/1.1 ${body.status} ${body.title}\r\nConnection: close\r\nContent-Type: ${PROBLEM_TYPE}`;
  if (socket.writable) socket.write(`${head}\r\nContent-Length: ${text.length}\r\n\r\n${text}`);
  socket.destroy();
}
