// The operations that are the same for every lease that spans processes.

import type { Result } from "../engine/operation.js";
import { optional, optionsReader } from "../options.js";
import type { Session } from "../session.js";
import { isoTime } from "../time.js";
import { leaseLost } from "./holder.js";
import { RENEW } from "./programs.js";
import { optionalLeaseRule, progressRule } from "./rules.js";
import { storedToken } from "./token.js";
import type { Renewed, RenewOptions } from "./types.js";

export const readRenew = optionsReader("renew", { lease: optionalLeaseRule, progress: optional(progressRule) });

export async function renewByHand(
  session: Session,
  field: string,
  token: string,
  options?: RenewOptions,
): Promise<Renewed> {
  const { lease, progress } = readRenew(options);
  const operation = {
    key: field,
    token: storedToken(token),
    params: session.params({ action: "lease.renew", lease }),
    payload: progress,
  };
  return renewed(await session.engine.run(RENEW, operation), field);
}

export function renewed(result: Result, field: string): Renewed {
  const { fence, detail } = ownersResult(result, field);
  return { status: "renewed", fence, expiresAt: isoTime(Number(detail)) };
}

/** Throws LEASE_LOST if the script refused the caller's token. */
export function ownersResult(result: Result, field: string): Result {
  if (result.outcome === "lost") throw leaseLost(field);
  return result;
}
