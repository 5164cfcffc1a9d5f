import { hostname } from "node:os";
import type { Actor } from "./audit/types.js";
import type { Duration } from "./duration.js";
import { Engine } from "./engine/engine.js";
import { invalid, type OnceguardError, shown } from "./errors.js";
import { Guard } from "./guard.js";
import { callable, duration, flag, integer, optional, optionsReader } from "./options.js";
import { Connection, connectionOptionNames } from "./redis/connection.js";
import { readSettings } from "./redis/settings.js";
import type { ConnectionOptions } from "./redis/types.js";
import { actorRules, Session } from "./session.js";
import { parseSize } from "./size.js";

export interface ConnectOptions extends ConnectionOptions, Actor {
  /** Guards in different namespaces share nothing. Letters, digits, ".", "_" and "-". Default "default". */
  namespace?: string;
  /** Work on a server that may evict the guard's records, and so run finished work again. */
  allowEviction?: boolean;
  /**
   * A change counts only once this many replicas have it, and with fewer online no work starts. Default 0: wait for one
   * replica while any is online, and go on without when none is.
   */
  minReplicas?: number;
  /** Only when the namespace is created. Default: 1, or on a Cluster 4 for each primary. */
  partitions?: number;
  /** How long audit events are kept. Stored with the namespace, for all its clients. Default "30d". */
  auditMaxAge?: Duration;
  /**
   * How much memory the audit log may take. Stored with the namespace, for all its clients. Default: "64mb", or less
   * on a small or full server.
   */
  auditMaxSize?: string;
  /** Gets the faults that have no caller to throw to. Default: `process.emitWarning`. */
  onWarning?: (warning: OnceguardError) => void;
}

function namespaceRule(given: unknown = "default"): string {
  if (typeof given === "string" && /^[\w.-]{1,64}$/.test(given)) return given;
  throw invalid(`namespace must be 1 to 64 letters, digits, ".", "_" or "-"; got ${shown(given)}.`);
}

function emitWarning({ message, code }: OnceguardError): void {
  process.emitWarning(message, { type: "OnceguardWarning", code });
}

const readOptions = optionsReader(
  "connect",
  {
    ...actorRules,
    namespace: namespaceRule,
    allowEviction: flag(),
    minReplicas: integer(0, { min: 0, max: 16 }),
    partitions: optional(integer(undefined, { max: 1024 })),
    auditMaxAge: optional(duration(undefined, { min: 1000 })),
    auditMaxSize: optional(parseSize),
    onWarning: optional(callable<(warning: OnceguardError) => void>),
  },
  connectionOptionNames,
);

function linkOptionsOf(options: ConnectOptions): ConnectionOptions {
  return Object.fromEntries(connectionOptionNames.map((name) => [name, options[name]]));
}

/** Throws what `connect` would for these settings, without connecting. With no address, one without TLS is assumed. */
export function checkConnectOptions(address: string | undefined, options: ConnectOptions): void {
  readOptions(options);
  readSettings(address ?? "localhost", linkOptionsOf(options));
}

/** Connects to Redis or Valkey. A wrong address, password or certificate fails here, not at first use. */
export async function connect(address: string | undefined, options: ConnectOptions = {}): Promise<Guard> {
  const { who, link, auditMaxAge, auditMaxSize, onWarning, ...settings } = readOptions(options);
  const engine = new Engine(await Connection.open(address, linkOptionsOf(options)), {
    ...settings,
    audit: { maxAge: auditMaxAge, maxBytes: auditMaxSize },
    onWarning: onWarning ?? emitWarning,
  });
  return new Guard(new Session(engine, { who: who ?? `${hostname()}:${process.pid}`, link }));
}
