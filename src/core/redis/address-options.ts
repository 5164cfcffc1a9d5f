// The named options of an address: `name=value` in a StackExchange.Redis string or in a URL's query. Other clients'
// names are listed one by one, since names that look alike differ in their units: connectTimeout and connect_timeout.

import type { SecureVersion } from "node:tls";
import { parseDuration } from "../duration.js";
import { OnceguardError } from "../errors.js";
import { LONGEST_TIMER } from "../time.js";

/** Times are in milliseconds. */
export interface AddressOptions {
  user?: string;
  password?: string;
  database?: number;
  tls?: boolean;
  tlsServerName?: string;
  tlsVersions?: { minVersion?: SecureVersion; maxVersion?: SecureVersion };
  tlsSkipVerify?: boolean;
  sharded?: boolean;
  clientName?: string;
  serviceName?: string;
  sentinelUser?: string;
  sentinelPassword?: string;
  connectTimeout?: number;
  syncTimeout?: number;
  asyncTimeout?: number;
  connectRetry?: number;
  heartbeat?: number;
  channelPrefix?: string;
}

const TLS_VERSIONS: [string, SecureVersion][] = [
  ["tls12", "TLSv1.2"],
  ["tls13", "TLSv1.3"],
];

/** `name` is the option as this file spells it, for errors. */
type Reader = (value: string, name: string) => AddressOptions;

const READERS = byName({
  "user username": (value) => ({ user: value || undefined }),
  password: (value) => ({ password: value || undefined }),
  "db database virtual_host": (value) => ({ database: whole(value, "the database number", 0) }),
  defaultDatabase: (value, name) => ({ database: whole(value, name, 0) }),
  "ssl tls": (value, name) => ({ tls: boolean(value, name) }),
  "sslHost tls.servername": (value) => ({ tlsServerName: value || undefined }),
  sslProtocols: (value) => ({ tlsVersions: tlsVersions(value) }),
  "tlsSkipVerify skip_verify tls_insecure_skip_verify": (value, name) => ({ tlsSkipVerify: boolean(value, name) }),
  "rejectUnauthorized tls.rejectUnauthorized": (value, name) => verifying(boolean(value, name)),
  "ssl_cert_reqs verifyPeer": (value, name) => verifying(asksToVerify(value, name)),
  ssl_check_hostname(value, name) {
    if (boolean(value, name)) return {};
    throw malformed(`${name} cannot be turned off. Give the name that the certificate has as sslHost`);
  },
  sharded: (value, name) => ({ sharded: boolean(value, name) }),
  "name clientName client_name connectionName": (value) => ({ clientName: value.replace(/[^!-~]/g, "-") || undefined }),
  "serviceName service_name master_name sentinelMasterId": (value) => ({ serviceName: value || undefined }),
  "sentinelUser sentinelUsername sentinel_username": (value) => ({ sentinelUser: value || undefined }),
  "sentinelPassword sentinel_password": (value) => ({ sentinelPassword: value || undefined }),
  connectTimeout: (value, name) => ({ connectTimeout: whole(value, name, 1) }),
  "socket_connect_timeout connect_timeout dial_timeout": (value, name) => ({ connectTimeout: seconds(value, name) }),
  syncTimeout: (value, name) => ({ syncTimeout: whole(value, name, 1) }),
  "asyncTimeout commandTimeout": (value, name) => ({ asyncTimeout: whole(value, name, 1) }),
  "socket_timeout read_timeout": (value, name) => ({ asyncTimeout: seconds(value, name) }),
  // Without a unit it is milliseconds to Lettuce, and seconds to others.
  timeout: (value, name) => ({ asyncTimeout: time(value, name) }),
  connectRetry: (value, name) => ({ connectRetry: whole(value, name, 0) }),
  // Seconds. StackExchange.Redis writes -1 for "not set".
  keepAlive: (value, name) => ({ heartbeat: Math.min(whole(value, name, -1), 86_400) * 1000 }),
  channelPrefix: (value) => ({ channelPrefix: value }),

  "proxy tunnel": refused("is not supported"),
  "ssl_ca_certs ssl_ca_path ssl_ca_data": refused("does not go in the address. Give the certificates as `tlsCa`"),
  "ssl_certfile ssl_keyfile": refused("does not go in the address. Give the files as `tlsCert` and `tlsKey`"),
  "keyPrefix prefix": refused("is not supported. A namespace keeps one program's guards apart from another's"),
  addr: refused("is not supported. Put commas between the hosts: redis://a:7000,b:7000"),

  // These tune another client's pool, retries or replies. None changes which server is reached, or how safely.
  [`abortConnect allowAdmin resolveDns highIntegrity checkCertificateRevocation tcpKeepAlive setlib configCheckSeconds
    configChannel tiebreaker protocol version responseTimeout writeBuffer highPriorityThreads preserveAsyncOrder
    family lazyConnect enableReadyCheck enableOfflineQueue enableAutoPipelining maxRetriesPerRequest noDelay
    decode_responses encoding health_check_interval max_connections retry_on_timeout socket_keepalive
    max_retries min_retry_backoff max_retry_backoff write_timeout pool_fifo pool_size pool_timeout min_idle_conns
    max_idle_conns max_active_conns conn_max_idle_time conn_max_lifetime idle_timeout max_redirects
    libraryName libraryVersion`]: () => ({}),
});

function byName(readers: Record<string, Reader>): Map<string, (value: string) => AddressOptions> {
  return new Map(
    Object.entries(readers).flatMap(([names, read]) =>
      names.split(/\s+/).map((name) => [name.toLowerCase(), (value: string) => read(value, name)] as const),
    ),
  );
}

function refused(reason: string): Reader {
  return (_, name) => {
    throw malformed(`the ${name} option ${reason}`);
  };
}

/**
 * An unknown name cannot be quoted, as it may be a piece of a password. So `where` says which piece of the address this
 * is, and `advice` how such a password is written.
 */
export function setOption(options: AddressOptions, name: string, value: string, where: string, advice = ""): void {
  const read = READERS.get(name.toLowerCase());
  if (read) Object.assign(options, read(value));
  else if (name.startsWith("$")) throw malformed(`${where} renames a command ($COMMAND=), which is not supported`);
  else throw malformed(`${where} is not a known option. Check its spelling${advice}`);
}

export function malformed(reason: string): OnceguardError {
  return new OnceguardError("INVALID_ADDRESS", `The Redis address cannot be used: ${reason}.`);
}

function whole(value: string, name: string, min: number): number {
  if (/^-?\d+$/.test(value) && Number(value) >= min && Number(value) <= LONGEST_TIMER) return Number(value);
  throw malformed(`${name} must be a whole number from ${min} to ${LONGEST_TIMER}`);
}

function time(value: string, name: string): number {
  try {
    const ms = parseDuration(value);
    if (ms > 0) return ms;
  } catch {
    // That error quotes the value.
  }
  throw malformed(`${name} must be a time above 0 with its unit, such as 5s`);
}

/** As redis-py and go-redis write a time. */
function seconds(value: string, name: string): number {
  return time(/^[\d.]+$/.test(value) ? `${value}s` : value, name);
}

/** Whoever asks for the certificate to be checked expects TLS, and must not get plain text. */
function verifying(verifies: boolean): AddressOptions {
  return verifies ? { tls: true, tlsSkipVerify: false } : { tlsSkipVerify: true };
}

/** The modes of Python's ssl module, by name or number, and of Lettuce. A client treats "optional" as "required". */
function asksToVerify(value: string, name: string): boolean {
  const mode = value.replace(/^(ssl\.)?CERT_/i, "");
  if (/^(required|optional|full|ca|true|1|2)$/i.test(mode)) return true;
  if (/^(none|false|0)$/i.test(mode)) return false;
  throw malformed(`${name} must be required or none`);
}

function boolean(value: string, name: string): boolean {
  if (/^(true|1|yes|on)$/i.test(value)) return true;
  if (/^(false|0|no|off)$/i.test(value)) return false;
  throw malformed(`${name} must be true or false`);
}

/** .NET's SslProtocols flags, such as "Tls12|Tls13". Versions before 1.2 may be listed but are never offered. */
function tlsVersions(value: string): AddressOptions["tlsVersions"] {
  const names = value.split("|").map((name) => name.trim().toLowerCase());
  if (names.length === 1 && names[0] === "none") return undefined;
  const versions = TLS_VERSIONS.filter(([name]) => names.includes(name)).map(([, version]) => version);
  if (versions.length > 0 && names.every((name) => /^tls(1[123])?$/.test(name))) {
    return { minVersion: versions[0], maxVersion: versions.at(-1) };
  }
  throw malformed("sslProtocols must be Tls12, Tls13 or Tls12|Tls13");
}
