// The ways in which a sender shows that it knows a route's secret.
import { createHmac } from "node:crypto";
import { Refusal } from "../problem.js";
import { isSameSecret } from "../secrets.js";
import type { Incoming, Path } from "./incoming.js";

/** In seconds, either way. Stripe, Slack and Standard Webhooks all allow five minutes. */
const TOLERANCE = 300;

export interface Proof {
  /** Throws unless the request was made with one of the secrets. */
  check(incoming: Incoming, secrets: string[]): void;
  /** Headers to set when forwarding, where the stored ones will not do. */
  renew?(incoming: Incoming, secret: string): Record<string, string>;
  /** A header that holds the secret itself. It is not stored, and `renew` puts it back. */
  secretHeader?: string;
}

export function badSignature(detail: string): Refusal {
  return new Refusal(401, "BAD_SIGNATURE", detail);
}

function presented(path: Path, incoming: Incoming): string {
  const [value] = path.valuesIn(incoming);
  if (typeof value === "string") return value;
  throw badSignature(`The request has no ${path.text}. Does the sender have a secret set?`);
}

function mismatch(where: string): Refusal {
  return badSignature(`${where} does not match the route's secret.`);
}

/** The secret itself, in a header or the query. */
export function plainSecret(path: Path, prefix = ""): Proof {
  const secretHeader = path.source === "header" ? path.steps[0] : undefined;
  return {
    check(incoming, secrets) {
      const given = presented(path, incoming);
      if (!secrets.some((secret) => isSameSecret(given, prefix + secret))) throw mismatch(path.text);
    },
    ...(secretHeader && { secretHeader, renew: (_, secret) => ({ [secretHeader]: prefix + secret }) }),
  };
}

interface HmacOptions {
  algorithm?: string;
  encoding?: "hex" | "base64";
  prefix?: string;
}

/** An HMAC of the body alone, which stays valid however late it is forwarded. */
export function bodyHmac(path: Path, { algorithm = "sha256", encoding = "hex", prefix = "" }: HmacOptions): Proof {
  return {
    check(incoming, secrets) {
      const given = presented(path, incoming);
      const digest = encoding === "hex" ? given.slice(prefix.length).toLowerCase() : given.slice(prefix.length);
      const isSignedWith = (secret: string): boolean =>
        isSameSecret(digest, createHmac(algorithm, secret).update(incoming.body).digest(encoding));
      if (!given.startsWith(prefix) || !secrets.some(isSignedWith)) throw mismatch(path.text);
    },
  };
}

interface TimedScheme {
  /** The header with the signature, for messages. */
  name: string;
  read(incoming: Incoming): { time: string | undefined; signatures: string[] };
  sign(incoming: Incoming, time: string, secret: string): string;
  headers(incoming: Incoming, time: string, signature: string): Record<string, string>;
}

/** An HMAC of a time and the body. It goes stale, so each attempt to forward is signed afresh. */
export function timedHmac(scheme: TimedScheme): Proof {
  return {
    check(incoming, secrets) {
      const { time = "", signatures } = scheme.read(incoming);
      if (!/^\d{1,12}$/.test(time) || signatures.length === 0) {
        throw badSignature(`The request has no ${scheme.name} with a time. Does the sender have a secret set?`);
      }
      const isSignedWith = (secret: string): boolean => {
        const expected = scheme.sign(incoming, time, secret);
        return signatures.some((signature) => isSameSecret(signature, expected));
      };
      if (!secrets.some(isSignedWith)) throw mismatch(scheme.name);
      const skew = Math.round(Math.abs(Date.now() / 1000 - Number(time)));
      if (skew > TOLERANCE) {
        throw badSignature(`The signature's time is ${skew} s from this machine's clock; the limit is ${TOLERANCE} s.`);
      }
    },
    renew(incoming, secret) {
      const time = String(Math.floor(Date.now() / 1000));
      return scheme.headers(incoming, time, scheme.sign(incoming, time, secret));
    },
  };
}
