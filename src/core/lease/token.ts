import { createHash, randomBytes } from "node:crypto";
import { invalid } from "../errors.js";

const LENGTH = 16;
const PER_REFILL = 512;

let pool = "";
let used = 0;

/** 96 random bits, as 16 characters. */
export function newToken(): string {
  if (used === pool.length) {
    pool = randomBytes((LENGTH * PER_REFILL * 3) / 4).toString("base64url");
    used = 0;
  }
  used += LENGTH;
  return pool.slice(used - LENGTH, used);
}

/** The stored form of a token that a caller presents: one of ours, or any long random text of its own. */
export function storedToken(token: unknown): string {
  if (typeof token !== "string" || token.length < LENGTH || token.length > 256) {
    throw invalid(`token must be the one from the claim, or your own random text of ${LENGTH} to 256 characters.`);
  }
  return /^[\w-]{16}$/.test(token) ? token : createHash("sha256").update(token).digest("base64url").slice(0, LENGTH);
}

const MAX_SHARED = 256;
let shared = { token: "", keys: new Set<string>() };

/**
 * A token for a claim whose lease stays in this process. Claims of different keys share one, so that a script can grant
 * them all one lease. A key never gets the same token twice, or a late repeat of one run's end could end the next.
 */
export function sharedToken(key: string): string {
  const { size } = shared.keys;
  if (size === 0 || size === MAX_SHARED || shared.keys.add(key).size === size) {
    shared = { token: newToken(), keys: new Set([key]) };
  }
  return shared.token;
}
