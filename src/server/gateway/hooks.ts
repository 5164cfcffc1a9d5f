// The senders' side of the gateway. A request is answered 200 only once Redis has its ids and its bytes.
import type { FastifyInstance, FastifyReply, FastifyRequest, HTTPMethods } from "fastify";
import { type Accepted, OnceguardError } from "../../core/index.js";
import { bodyOf, unpackedBodyOf } from "../bodies.js";
import type { RouteConfig } from "../config/route.js";
import type { Context } from "../context.js";
import { problemOf, Refusal } from "../problem.js";
import { headOf } from "./envelope.js";
import { orderKey } from "./identity.js";
import { Incoming } from "./incoming.js";

const METHODS: HTTPMethods[] = ["POST", "PUT", "PATCH", "DELETE", "GET", "HEAD"];
/** Anyone can cause a refusal, so a route logs each kind at most this often. The metrics count them all. */
const LOG_INTERVAL = 1000;

export function registerHooks(app: FastifyInstance, context: Context): void {
  for (const [name, config] of Object.entries(context.config.routes)) {
    const bodyLimit = config.maxBody ?? context.config.server.maxBody;
    const handler = hookOf(name, config, context);
    const options = { method: METHODS, bodyLimit, schema: { hide: true }, handler, ...refusalsOf(name, context) };
    for (const url of [`/hooks/${name}`, `/hooks/${name}/`]) app.route({ ...options, url });
  }
}

function hookOf(name: string, config: RouteConfig, { guard, metrics }: Context) {
  const { sender, proof, secrets, identify, order, accept } = config;
  const route = guard.route(name);
  const count = (answer: Accepted): Accepted => {
    metrics.received.add(name, answer.status);
    return answer;
  };

  function store(incoming: Incoming): Promise<Accepted> {
    const event = {
      ids: identify(incoming),
      key: order && orderKey(order, incoming),
      head: headOf(incoming, proof?.secretHeader),
      body: incoming.body,
    };
    return route.accept(event, accept).then(count);
  }

  return (request: FastifyRequest, reply: FastifyReply): Promise<Accepted> | string => {
    const { method, url, raw } = request;
    // Some senders test an address this way before they take it.
    if (method === "HEAD") return "";
    const mark = url.indexOf("?");
    const query = mark < 0 ? "" : url.slice(mark + 1);
    const incoming = new Incoming(method, query, raw.headers, bodyOf(request), () => unpackedBodyOf(request));
    if (method === "GET" && sender?.subscribe) {
      return echo(reply, sender.subscribe(incoming, config.verifyToken as string));
    }
    if (sender && method !== "POST") {
      reply.header("allow", "POST");
      throw new Refusal(405, "METHOD_NOT_ALLOWED", "This route is ready, and takes POST.");
    }
    proof?.check(incoming, secrets);
    const challenge = sender?.challenge?.(incoming);
    if (challenge !== undefined) return echo(reply, challenge);
    return incoming.isMultipart ? incoming.readMultipart().then(() => store(incoming)) : store(incoming);
  };
}

/** The text is the sender's, so no browser may take it for a page. */
function echo(reply: FastifyReply, text: string): string {
  reply.type("text/plain; charset=utf-8").header("x-content-type-options", "nosniff");
  return text;
}

function refusalsOf(route: string, { metrics, log }: Context) {
  const loggedAt = new Map<string, number>();
  return {
    errorHandler(error: Error): never {
      const { code, status, detail } = problemOf(error);
      metrics.received.add(route, code.toLowerCase());
      if (Date.now() - (loggedAt.get(code) ?? 0) >= LOG_INTERVAL) {
        loggedAt.set(code, Date.now());
        log.warn({ route, status, code }, detail);
      }
      // A sender is told nothing about the server behind.
      const isInternal = error instanceof OnceguardError && status === 503;
      throw isInternal ? new Refusal(503, error.code, "The event cannot be stored now. Send it again.") : error;
    },
  };
}
