// Labels come from the code and the configuration, never from a request, so the number of series is bounded.
import type { FastifyInstance } from "fastify";
import { Counter, type CounterConfiguration, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { Context } from "./context.js";

/** A counter with two labels for hot paths: adding is two look-ups, and the labels are checked only at a scrape. */
class Tally {
  readonly #counts = new Map<string, Map<string, number>>();

  constructor(options: CounterConfiguration<string>) {
    const counts = this.#counts;
    new Counter({
      ...options,
      collect() {
        for (const [subject, outcomes] of counts) {
          for (const [outcome, count] of outcomes) this.labels(subject, outcome).inc(count);
        }
        counts.clear();
      },
    });
  }

  add(subject: string, outcome: string): void {
    const outcomes = this.#counts.get(subject);
    if (outcomes === undefined) this.#counts.set(subject, new Map([[outcome, 1]]));
    else outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);
  }
}

export type Metrics = ReturnType<typeof createMetrics>;

export function createMetrics() {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const named = <const Label extends string>(name: string, help: string, ...labelNames: Label[]) => ({
    name: `onceguard_${name}`,
    help,
    labelNames,
    registers: [registry],
  });

  return {
    registry,
    requests: new Histogram({
      ...named("http_request_duration_seconds", "Answered requests.", "path", "status"),
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
    }),
    outcomes: new Tally(named("api_outcomes_total", "Outcomes of API calls, bulk items singly.", "path", "outcome")),
    received: new Tally(named("route_received_total", "Requests to a gateway route.", "route", "outcome")),
    forwards: new Histogram({
      ...named("route_forward_duration_seconds", "Attempts to reach a route's target.", "route", "outcome"),
      buckets: [0.01, 0.1, 0.5, 2.5, 10, 60, 300],
    }),
    deliveries: new Gauge(named("route_deliveries", "Stored deliveries, the same in every copy.", "route", "state")),
    scheduleCalls: new Tally(named("schedule_calls_total", "Calls made by schedules.", "schedule", "outcome")),
    sinkLag: new Gauge(named("sink_lag_events", "Audit events that a sink has yet to write.", "sink")),
    bodyBytes: new Gauge(named("request_body_bytes", "What request bodies take of server.bodyMemory.")),
    redisUp: new Gauge(named("redis_up", "1 if Redis answered during this scrape.")),
  };
}

/** By the route's path, never the request's: a query may hold a secret. */
export function timeRequests(app: FastifyInstance, { metrics, log }: Context): void {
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

export function registerMetrics(app: FastifyInstance, context: Context): void {
  const { metrics } = context;
  app.get("/metrics", { schema: { summary: "Prometheus metrics", tags: ["health"] } }, async (_, reply) => {
    // The other series matter most when Redis is away.
    const isUp = await readGauges(context).then(
      () => true,
      () => false,
    );
    metrics.bodyBytes.set(context.uploads.held);
    metrics.redisUp.set(Number(isUp));
    reply.type(metrics.registry.contentType);
    return metrics.registry.metrics();
  });
}

async function readGauges({ guard, config, metrics }: Context): Promise<void> {
  metrics.deliveries.reset();
  metrics.sinkLag.reset();
  const depths = Object.keys(config.routes).map(async (route) => {
    const depth = await guard.route(route).depth();
    for (const [state, count] of Object.entries(depth)) metrics.deliveries.set({ route, state }, count);
  });
  const [sinks] = await Promise.all([guard.audit.sinks(), guard.ping(), ...depths]);
  for (const { name, lag } of sinks) if (Object.hasOwn(config.sinks, name)) metrics.sinkLag.set({ sink: name }, lag);
}
