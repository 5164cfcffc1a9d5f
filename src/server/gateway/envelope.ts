// What is stored of a request beside its body, and how much of it a person may see.
import type { IncomingHttpHeaders } from "node:http";
import type { RouteDelivery } from "../../core/index.js";
import { Incoming } from "./incoming.js";

type Head = [method: string, query: string, headers: IncomingHttpHeaders];

/** These describe one connection, not the request. */
const HOP_BY_HOP = new Set([
  "connection",
  "content-length",
  "expect",
  "host",
  "keep-alive",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
]);

/** Any header might hold a credential, so only those known to describe the event are shown. */
const SHOWN = new Set([
  "content-encoding",
  "content-type",
  "idempotency-key",
  "svix-id",
  "user-agent",
  "webhook-id",
  "x-event-id",
  "x-github-delivery",
  "x-github-event",
  "x-gitlab-event",
  "x-request-id",
  "x-shopify-event-id",
  "x-shopify-shop-domain",
  "x-shopify-topic",
  "x-shopify-webhook-id",
]);
const HIDDEN = "[hidden]";
const MAX_SHOWN_BYTES = 16 * 1024;

export function headOf({ method, query, headers }: Incoming, secretHeader?: string): Head {
  const perHop = headers.connection?.toLowerCase().split(/\s*,\s*/);
  const kept: IncomingHttpHeaders = {};
  for (const name in headers) {
    if (!HOP_BY_HOP.has(name) && name !== secretHeader && !perHop?.includes(name)) kept[name] = headers[name];
  }
  return [method, query, kept];
}

export function requestOf({ head, body }: RouteDelivery): Incoming {
  // The library can put deliveries with a head of its own on the same route.
  const isOurs = Array.isArray(head) && typeof head[0] === "string" && typeof head[1] === "string" && head[2];
  const [method, query, headers]: Head = isOurs ? (head as Head) : ["POST", "", {}];
  return new Incoming(method, query, headers, body);
}

interface RequestView {
  method: string;
  query: Record<string, string>;
  headers: Record<string, string>;
  /** The first 16 KiB, as text. */
  body: string;
  bodyBytes: number;
}

export function viewOf(delivery: RouteDelivery): RequestView {
  const { method, parameters, headers, body } = requestOf(delivery);
  return {
    method,
    // A parameter with no value, as in "?s3cr3t", may itself be the secret.
    query: Object.fromEntries(Object.entries(parameters).map(([name, value]) => [value ? name : HIDDEN, HIDDEN])),
    headers: Object.fromEntries(
      Object.entries(headers).map(([name, value]) => [name, SHOWN.has(name) ? String(value) : HIDDEN]),
    ),
    body: body.toString("utf8", 0, MAX_SHOWN_BYTES),
    bodyBytes: body.length,
  };
}
