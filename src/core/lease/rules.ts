// Options that every feature with a lease reads the same way.
import { choice, duration, optional, type Rule, text } from "../options.js";

const LEASE_RANGE = { min: 100, max: 365 * 86_400_000 };

export const leaseRule: Rule<number> = duration("30s", LEASE_RANGE);
export const optionalLeaseRule: Rule<number | undefined> = optional(duration(undefined, LEASE_RANGE));
export const waitRule: Rule<number> = duration("0s");
export const onCrashRule: Rule<"retry" | "hold"> = choice("retry", "hold");
export const progressRule: Rule<string> = text(undefined, { max: 1024 });
