// The HTTP server: its limits, and which paths need the token.
import swagger from "@fastify/swagger";
import Fastify, { type FastifyInstance } from "fastify";
import { jsonSchemaTransform, jsonSchemaTransformObject } from "fastify-type-provider-zod";
import { version } from "../../package.json";
import { registerApi } from "./api/index.js";
import { takeBodiesAsBytes } from "./bodies.js";
import type { Context } from "./context.js";
import { registerDashboard } from "./dashboard.js";
import { registerHooks } from "./gateway/hooks.js";
import { registerHealth } from "./health.js";
import { stringifyJson } from "./json.js";
import { registerMetrics, timeRequests } from "./metrics.js";
import { answerErrors, earlyRefusals, MAX_HEADER_BYTES } from "./refusals.js";
import { requireToken } from "./token.js";

const MAX_CONNECTIONS = 16_384;

export async function buildApp(context: Context): Promise<FastifyInstance> {
  const { maxBody, requestTimeout } = context.config.server;
  const app = Fastify({
    bodyLimit: maxBody,
    requestTimeout,
    http: { requestTimeout, connectionsCheckingInterval: 500, maxHeaderSize: MAX_HEADER_BYTES },
    exposeHeadRoutes: false,
    // While draining, a request on an open connection is still served.
    return503OnClosing: false,
    ...earlyRefusals(requestTimeout),
  });
  app.server.maxConnections = MAX_CONNECTIONS;

  app.decorateRequest("hasToken", false);
  takeBodiesAsBytes(app, context.uploads);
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
