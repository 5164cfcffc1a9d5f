import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Context } from "./context.js";
import { stopping } from "./open-calls.js";
import { Refusal } from "./problem.js";

const open = (summary: string) => ({
  summary,
  tags: ["health"],
  security: [],
  response: { 200: z.object({ status: z.literal("ok") }) },
});

/** These need no token, so they tell nothing about the server behind. */
export function registerHealth(app: FastifyInstance, { guard, openCalls }: Context): void {
  let ping: Promise<void> | undefined;

  app.get("/healthz", { schema: open("Whether the process is alive") }, async () => ({ status: "ok" }));

  app.get(
    "/readyz",
    { schema: open("Whether this copy can serve: 503 without Redis, or while it stops") },
    async () => {
      if (openCalls.isDraining) throw stopping();
      // However many ask, one ping is under way.
      ping ??= guard.ping().finally(() => {
        ping = undefined;
      });
      await ping.catch(() => {
        throw new Refusal(503, "REDIS_UNAVAILABLE", "Redis does not answer.");
      });
      return { status: "ok" };
    },
  );
}
