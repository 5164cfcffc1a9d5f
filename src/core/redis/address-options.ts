// The named options of an address: `name=value` in a StackExchange.Redis string or in a URL's query.

import type { SecureVersion } from "node:tls";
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

const READERS = new Map<string, (value: string) => AddressOptions>(
  Object.entries({
    user: (value) => ({ user: value || undefined }),
    username: (value) => ({ user: value || undefined }),
    password: (value) => ({ password: value || undefined }),
    db: (value) => ({ database: whole(value, "the database number", 0) }),
    defaultdatabase: (value) => ({ database: whole(value, "defaultDatabase", 0) }),
    ssl: (value) => ({ tls: boolean(value, "ssl") }),
    sslhost: (value) => ({ tlsServerName: value || undefined }),
    sslprotocols: (value) => ({ tlsVersions: tlsVersions(value) }),
    tlsskipverify: (value) => ({ tlsSkipVerify: boolean(value, "tlsSkipVerify") }),
    sharded: (value) => ({ sharded: boolean(value, "sharded") }),
    name: (value) => ({ clientName: value.replace(/[^!-~]/g, "-") || undefined }),
    servicename: (value) => ({ serviceName: value || undefined }),
    sentineluser: (value) => ({ sentinelUser: value || undefined }),
    sentinelpassword: (value) => ({ sentinelPassword: value || undefined }),
    connecttimeout: (value) => ({ connectTimeout: whole(value, "connectTimeout", 1) }),
    synctimeout: (value) => ({ syncTimeout: whole(value, "syncTimeout", 1) }),
    asynctimeout: (value) => ({ asyncTimeout: whole(value, "asyncTimeout", 1) }),
    connectretry: (value) => ({ connectRetry: whole(value, "connectRetry", 0) }),
    // Seconds. StackExchange.Redis writes -1 for "not set".
    keepalive: (value) => ({ heartbeat: Math.min(whole(value, "keepAlive", -1), 86_400) * 1000 }),
    channelprefix: (value) => ({ channelPrefix: value }),
  } satisfies Record<string, (value: string) => AddressOptions>),
);

const WITHOUT_EFFECT = new Set(
  `abortconnect allowadmin resolvedns highintegrity checkcertificaterevocation tcpkeepalive setlib configcheckseconds
   configchannel tiebreaker protocol version responsetimeout writebuffer highprioritythreads preserveasyncorder
   family`.split(/\s+/),
);

/** `where` says which piece of the address this is: an unknown name cannot be quoted, as it may be a password. */
export function setOption(options: AddressOptions, name: string, value: string, where: string): void {
  const key = name.toLowerCase();
  const read = READERS.get(key);
  if (read) Object.assign(options, read(value));
  else if (key === "proxy" || key === "tunnel") throw malformed(`the ${key} option is not supported`);
  else if (key.startsWith("$")) throw malformed(`${where} renames a command ($COMMAND=), which is not supported`);
  else if (!WITHOUT_EFFECT.has(key)) {
    throw malformed(
      `${where} is not a known option. Check its spelling, and that commas part the options. A password with a comma needs the URL form`,
    );
  }
}

export function malformed(reason: string): OnceguardError {
  return new OnceguardError("INVALID_ADDRESS", `The Redis address cannot be used: ${reason}.`);
}

function whole(value: string, name: string, min: number): number {
  if (/^-?\d+$/.test(value) && Number(value) >= min && Number(value) <= LONGEST_TIMER) return Number(value);
  throw malformed(`${name} must be a whole number from ${min} to ${LONGEST_TIMER}`);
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
