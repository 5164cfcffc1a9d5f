import { X509Certificate } from "node:crypto";
import { createSecureContext, type SecureContext } from "node:tls";
import { invalid, messageOf } from "../errors.js";
import { duration, flag, optional, optionsReader, type Rule, text } from "../options.js";
import { type Address, parseAddress } from "./address.js";
import type { ConnectionOptions } from "./types.js";

/** An address and options, merged and checked. Times are in milliseconds. */
export interface PlainSettings extends Address {
  connectTimeout: number;
  timeout: number;
  heartbeat: number;
  channelPrefix: string;
  pem: { ca?: string; cert?: string; key?: string };
}

export interface LinkSettings extends PlainSettings {
  secureContext?: SecureContext;
}

const DAY = 86_400_000;
const time = optional(duration(undefined, { min: 1, max: DAY }));

const pem: Rule<string | undefined> = (given, name) => {
  if (given === undefined || given === "") return undefined;
  const content = given instanceof Uint8Array ? Buffer.from(given).toString() : given;
  if (typeof content === "string" && content.includes("-----BEGIN ")) return content.trim();
  throw invalid(`${name} must be the content of a PEM file, starting with "-----BEGIN", not its path.`);
};

const rules = {
  connectTimeout: time,
  timeout: time,
  heartbeat: time,
  channelPrefix: optional(text()),
  tlsCa: pem,
  tlsCert: pem,
  tlsKey: pem,
  tlsSkipVerify: optional(flag()),
} satisfies Record<keyof ConnectionOptions, Rule<unknown>>;

export const connectionOptionNames = Object.keys(rules) as readonly (keyof ConnectionOptions)[];
const readOptions = optionsReader("connect", rules);

export function readSettings(written: string | undefined, given: ConnectionOptions): LinkSettings {
  const address = parseAddress(written);
  const { tlsCa: ca, tlsCert: cert, tlsKey: key, ...options } = readOptions(given);
  if (!address.tls && (ca || cert || key)) {
    throw invalid("A certificate was given, but the address does not use TLS. Use rediss:// or ssl=true.");
  }
  if (!cert !== !key) throw invalid("tlsCert and tlsKey must be given together.");
  return withSecureContext({
    ...address,
    connectTimeout: options.connectTimeout ?? Math.min(address.connectTimeout ?? 5000, DAY),
    timeout: options.timeout ?? Math.min(address.asyncTimeout ?? address.syncTimeout ?? 5000, DAY),
    heartbeat: options.heartbeat ?? (address.heartbeat && address.heartbeat > 0 ? address.heartbeat : 5000),
    channelPrefix: options.channelPrefix ?? address.channelPrefix ?? "",
    tlsSkipVerify: options.tlsSkipVerify ?? address.tlsSkipVerify,
    pem: { ca, cert, key },
  });
}

export function withSecureContext(settings: PlainSettings): LinkSettings {
  if (!settings.tls) return settings;
  try {
    // Node would pass over a damaged CA in silence.
    if (settings.pem.ca) new X509Certificate(settings.pem.ca);
    return { ...settings, secureContext: createSecureContext({ ...settings.pem, ...settings.tlsVersions }) };
  } catch (error) {
    throw invalid(`tlsCa, tlsCert or tlsKey cannot be read: ${messageOf(error)}`);
  }
}
