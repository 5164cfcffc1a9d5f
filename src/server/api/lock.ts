import { z } from "zod";
import type { Endpoints } from "./endpoints.js";
import * as field from "./fields.js";
import { renewal } from "./owner.js";

const { key, token, fence, status } = field;

export const lockState = status("free", "running").extend({ holders: z.array(field.leaseView), waiting: z.int() });

export function lockEndpoints(api: Endpoints): void {
  api.call("/v1/lock/claim", {
    summary: "Take a lock, or wait in turn for it",
    input: {
      key,
      lease: field.lease,
      wait: field.duration("How long to wait in turn."),
      limit: z.int().optional().describe("How many may hold the lock together."),
      token: field.ownToken,
    },
    output: z.union([status("claimed").extend({ token, fence }), status("busy")]),
    run: (guard, { key, ...options }) => guard.lock.claim(key, options),
  });

  api.call(
    "/v1/lock/renew",
    renewal({ key }, (guard, { key, token, ...options }) => guard.lock.renew(key, token, options)),
  );

  api.call("/v1/lock/release", {
    summary: "Give a lock back",
    input: { key, token },
    output: status("released"),
    run: (guard, { key, token }) => guard.lock.release(key, token),
  });

  api.call("/v1/lock/inspect", {
    summary: "See a lock's holders, and how many wait",
    input: { key },
    output: lockState,
    run: (guard, { key }) => guard.lock.inspect(key),
  });

  api.call("/v1/lock/reset", {
    summary: "Remove the holder that has this fence and status",
    input: { key, fence, status: field.seenStatus },
    output: field.resetOutcome,
    run: (guard, { key, ...seen }) => guard.lock.reset(key, seen),
  });
}
