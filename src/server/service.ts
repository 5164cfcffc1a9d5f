// Starting and draining. The service keeps nothing that is not in Redis, so stopping it at any moment loses nothing.
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { FastifyInstance } from "fastify";
import { formatDuration, invalid, messageOf } from "../core/index.js";
import { exportAudit } from "../sinks/index.js";
import { buildApp } from "./app.js";
import type { Config } from "./config/schema.js";
import type { Context } from "./context.js";
import { SignInCode } from "./dashboard.js";
import { startForwarding } from "./gateway/forward.js";
import { createMetrics } from "./metrics.js";
import { OpenCalls } from "./open-calls.js";
import { startSchedule } from "./schedules.js";
import { Uploads } from "./uploads.js";

const FIRST_UNPRIVILEGED_PORT = 1024;
const LISTEN_FAULTS: Record<string, string> = {
  EADDRINUSE: "another program has it. Choose another with --port.",
  EADDRNOTAVAIL: "that is not an address of this machine. 0.0.0.0 stands for all of them.",
  EACCES: "this user may not. Choose a port from 1024 up.",
};

interface Service {
  url: string;
  /** A link that signs one browser in to the dashboard. */
  signInLink(): string;
  /** Resolves if a route or sink has stopped for good. The service should then not go on as if it were well. */
  fault: Promise<Error>;
  /** Takes no more requests, gives what is under way `server.drain` to finish, and closes the guard. */
  stop(): Promise<void>;
}

/** The service takes over the guard, and closes it also if it cannot start. */
export async function startService(given: Pick<Context, "guard" | "config" | "token" | "log">): Promise<Service> {
  const context: Context = {
    ...given,
    metrics: createMetrics(),
    openCalls: new OpenCalls(),
    uploads: new Uploads(given.config),
    signIn: new SignInCode(),
  };
  const { guard, config, log, openCalls } = context;
  let app: FastifyInstance | undefined;
  const workers: { stop(): Promise<unknown> }[] = [];
  let fail: (error: Error) => void = () => {};
  const fault = new Promise<Error>((resolve) => {
    fail = resolve;
  });
  let stopped: Promise<void> | undefined;

  async function drain(): Promise<void> {
    const deadline = performance.now() + config.server.drain;
    openCalls.drain();
    // No new work is taken from here on. Closing the guard waits for what is running.
    for (const worker of workers) worker.stop().catch((error) => log.warn(messageOf(error)));
    if (app !== undefined) await closeServer(app, config.server.drain);
    await guard.close({ wait: formatDuration(Math.max(Math.round(deadline - performance.now()), 0)) });
  }
  const stop = (): Promise<void> => {
    stopped ??= drain();
    return stopped;
  };

  try {
    app = await buildApp(context);
    const url = await listen(app, config.server);
    for (const [name, route] of Object.entries(config.routes)) {
      const consumer = await startForwarding(name, route, context);
      workers.push(consumer);
      consumer.done.catch(fail);
    }
    for (const [name, each] of Object.entries(config.schedules)) workers.push(await startSchedule(name, each, context));
    for (const [name, sink] of Object.entries(config.sinks)) {
      exportAudit(guard, { ...sink, name }, { follow: true, keepTrying: true }).catch(fail);
    }
    return { url, stop, fault, signInLink: () => context.signIn.link(url) };
  } catch (error) {
    await stop();
    throw error;
  }
}

/**
 * Throws if this machine will not let the service listen there. A port that is in use passes, and is not taken even for
 * a moment unless it needs a privilege: a file is often checked while the service runs or restarts.
 */
export async function checkListening({ host, port }: Config["server"]): Promise<void> {
  const trial = createServer().listen({ host, port: port < FIRST_UNPRIVILEGED_PORT ? port : 0 });
  await once(trial, "listening").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EADDRINUSE") throw cannotListen(host, port, error);
  });
  trial.close();
}

function cannotListen(host: string, port: number, { code = "", message }: NodeJS.ErrnoException): Error {
  return invalid(`Cannot listen on port ${port} of ${host}: ${LISTEN_FAULTS[code] ?? message}`);
}

async function listen(app: FastifyInstance, { host, port }: Config["server"]): Promise<string> {
  await app.ready();
  await app.listen({ host, port, backlog: 4096 }).catch((error: NodeJS.ErrnoException) => {
    throw cannotListen(host, port, error);
  });
  const bound = app.server.address() as AddressInfo;
  return `http://${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`;
}

async function closeServer(app: FastifyInstance, limit: number): Promise<void> {
  // Node closes only the connections that are idle at first, and would keep the others alive after their answer.
  const sweep = setInterval(() => app.server.closeIdleConnections(), 50);
  const cutOff = setTimeout(() => app.server.closeAllConnections(), limit);
  await app.close();
  clearInterval(sweep);
  clearTimeout(cutOff);
}
