// Any piece of a malformed address may be a piece of its password, so no error here quotes its input.
import { isIPv6 } from "node:net";
import { type AddressOptions, malformed, setOption } from "./address-options.js";

export type Endpoint = ({ host: string; port: number } | { path: string }) & {
  /** What messages call it. */
  label: string;
};

/** A connection string, read. It holds the password: show only the labels of its endpoints. */
export interface Address extends AddressOptions {
  endpoints: Endpoint[];
  tls: boolean;
  database: number;
  sharded: boolean;
}

/** An address as a form with separate fields collects it. Empty strings count as absent. */
export interface AddressFields {
  host: string;
  port?: number;
  user?: string;
  password?: string;
  database?: number;
  tls?: boolean;
}

interface Written {
  options: AddressOptions;
  hosts: { text: string; maybeSecret?: boolean }[];
}

const MAX_LENGTH = 16_384;
const MAX_ENDPOINTS = 100;
const QUERY_ADVICE = ', and that "&" parts the options. In a password, write "&" as %26';
const LIST_ADVICE = ", and that commas part the options. A password with a comma needs the URL form";
const SCHEME = /^([a-z][a-z0-9+-]*):\/\//i;
const KNOWN_SCHEME = /^(?:(?:redis|valkey)(s|\+ssl|\+tls)?([+-]sentinel)?|(unix|redis[+-](?:unix|socket)))$/i;
const HOST_AND_PORT = /^(?:\[([^\]]+)\]|([\p{L}\p{N}_.-]+))(?::(\d{1,5}))?$/u;
const AZURE_CLOUD = String.raw`(?:(?:windows|azure|usgovcloudapi)\.net|chinacloudapi\.cn|sovcloud-api\.[a-z]{2})\.?`;
const AZURE_CACHE = new RegExp(String.raw`\.redis\.cache\.${AZURE_CLOUD}(:6380)?$`, "i");
const AZURE_MANAGED = new RegExp(String.raw`\.(redis|redisenterprise\.cache)\.${AZURE_CLOUD}(:\d+)?$`, "i");

/** Reads a URL, a StackExchange.Redis string or a socket path, without connecting. Throws INVALID_ADDRESS. */
export function parseAddress(address: string | undefined): Address {
  const text = typeof address === "string" ? address.trim() : "";
  if (text === "") {
    const fault = address === undefined || typeof address === "string" ? "it is not set" : "it must be a string";
    throw malformed(`${fault}. Give one such as "redis://127.0.0.1:6379"`);
  }
  if (text.length > MAX_LENGTH) throw malformed(`it is longer than ${MAX_LENGTH} characters`);
  if (/^["']/.test(text))
    throw malformed("it begins with a quotation mark, which some env files keep. Remove the quotes");
  const isUrl = SCHEME.test(text);
  if (!isUrl && /^[^,]*[\s=]["']?rediss?:\/\//i.test(text)) {
    throw malformed("a command or a name stands before the URL. Give the URL alone, as rediss:// if it had --tls");
  }
  const { options, hosts } = isUrl ? readUrl(text) : readList(text);
  if (hosts.length === 0) throw malformed("it names no host");
  if (hosts.length > MAX_ENDPOINTS) throw malformed(`it names more than ${MAX_ENDPOINTS} hosts`);

  const isAzureManaged = hosts.every(({ text }) => AZURE_MANAGED.test(text));
  const isAzureCache = hosts.every(({ text }) => AZURE_CACHE.test(text));
  // redis:// asks for plain text, but Azure's port 6380 speaks only TLS, so the key would be sent bare for nothing.
  const isAzureTlsPort = isAzureCache && hosts.every(({ text }) => text.endsWith(":6380"));
  const tls = options.tls ?? (isUrl ? isAzureTlsPort : isAzureManaged || isAzureCache);
  const serverPort = isAzureManaged ? 10_000 : tls && (isAzureCache || !isUrl) ? 6380 : 6379;
  const defaultPort = options.serviceName ? 26379 : serverPort;
  const endpoints = hosts.map(({ text, maybeSecret }, index) => {
    const endpoint = readEndpoint(text, defaultPort, index + 1);
    return maybeSecret ? { ...endpoint, label: `host ${index + 1} of the address` } : endpoint;
  });
  return { ...options, endpoints, tls, database: options.database ?? 0, sharded: options.sharded ?? isAzureManaged };
}

/** The URL for separate fields. `host` may be a name, an IP address or a socket path. */
export function formatAddress({ host, port = 6379, user, password, database, tls }: AddressFields): string {
  const name = typeof host === "string" ? host.trim() : "";
  const login = user || password ? `${encode(user ?? "")}:${encode(password ?? "")}@` : "";
  if (name.startsWith("/")) return `unix://${login}${name.split("/").map(encode).join("/")}?db=${database ?? 0}`;
  const server = `${isIPv6(name) ? `[${name}]` : name}:${port}`;
  readEndpoint(server, port, 1);
  const address = `${tls ? "rediss" : "redis"}://${login}${server}/${database ?? 0}`;
  parseAddress(address);
  return address;
}

export function tcpEndpoint(host: string, port: number): Endpoint {
  return { host, port, label: `${host.includes(":") ? `[${host}]` : host}:${port}` };
}

function readUrl(url: string): Written {
  const [opening = "", scheme = ""] = SCHEME.exec(url) ?? [];
  const [known, secure, sentinel, isSocket] = KNOWN_SCHEME.exec(scheme) ?? [];
  if (/^sentinel$/i.test(scheme)) throw malformed("write Sentinels as redis+sentinel://a:26379,b:26379/SERVICE_NAME");
  if (!known) throw malformed("its scheme must be redis, rediss, redis+sentinel, rediss+sentinel or unix");
  const options: AddressOptions = secure ? { tls: true } : {};

  // The login ends at the last "@", so that a password with an unencoded "/", "#" or "@" is not taken for a host.
  const rest = url.slice(opening.length);
  const at = isSocket && rest.startsWith("/") ? -1 : rest.lastIndexOf("@");
  if (at >= 0) {
    const login = rest.slice(0, at);
    if (/\?\w+=/.test(login)) throw malformed('write "@" in an option as %40, and "?" in a password as %3F');
    // A login without a colon is a password, as redis-cli reads it.
    const [user, password] = login.includes(":") ? splitAt(login, ":") : ["", login];
    if (user) options.user = decode(user);
    if (password) options.password = decode(password);
  }

  // Lettuce's redis-sentinel:// has the service's name after a "#" or in the query, and only the database in its path.
  const isOfLettuce = sentinel?.startsWith("-");
  const [target, fragment] = isOfLettuce ? splitAt(rest.slice(at + 1), "#") : [rest.slice(at + 1)];
  const [location, query = ""] = splitAt(target, "?");
  const [authority, path = ""] = isSocket ? [""] : splitAt(location, "/");
  const segments = path.split("/").filter(Boolean).map(decode);
  if (sentinel) options.serviceName = isOfLettuce ? fragment && decode(fragment) : segments.shift();
  if (segments.length > 0) setOption(options, "db", segments.join("/"), "the path");
  for (const [index, pair] of query.split("&").filter(Boolean).entries()) {
    const [name, value = ""] = splitAt(pair, "=");
    setOption(options, decode(name), decode(value), `query parameter ${index + 1}`, QUERY_ADVICE);
  }
  if (sentinel && !options.serviceName)
    throw malformed(`a Sentinel URL ends in ${isOfLettuce ? "#" : "/"}SERVICE_NAME`);
  if (secure && !options.tls) throw malformed("its scheme asks for TLS and its ssl or tls option refuses it");
  if (isSocket) return { options, hosts: [{ text: `!${decode(location)}` }] };
  return { options, hosts: authority === "" ? [] : authority.split(",").map((text) => ({ text })) };
}

function readList(list: string): Written {
  const written: Written = { options: {}, hosts: [] };
  let afterPassword = false;
  for (const [index, untrimmed] of list.split(",").entries()) {
    const part = untrimmed.trim();
    const [name, value] = splitAt(part, "=");
    if (value !== undefined) {
      setOption(written.options, name.trim(), value.trim(), `part ${index + 1}`, LIST_ADVICE);
      afterPassword = /password$/i.test(name.trim());
    } else if (part !== "") {
      // The tail of a password that holds a comma reads as a host.
      written.hosts.push({ text: part, maybeSecret: afterPassword });
    }
  }
  return written;
}

function readEndpoint(text: string, defaultPort: number, position: number): Endpoint {
  const path = /^(?:!|(?=\/))([^\0]+)$/.exec(text)?.[1];
  if (path !== undefined && !text.startsWith("//")) return { path, label: path };
  if (isIPv6(text)) return tcpEndpoint(text, defaultPort);
  const [, bracketed, name, port = defaultPort] = HOST_AND_PORT.exec(text) ?? [];
  const host = bracketed !== undefined && isIPv6(bracketed) ? bracketed : name;
  if (host === undefined) throw malformed(`host ${position} must be HOST, HOST:PORT or [IPV6]:PORT`);
  if (Number(port) < 1 || Number(port) > 65_535) throw malformed(`the port of host ${position} must be 1 to 65535`);
  return tcpEndpoint(host, Number(port));
}

function splitAt(text: string, separator: string): [before: string, after?: string] {
  const at = text.indexOf(separator);
  return at < 0 ? [text] : [text.slice(0, at), text.slice(at + 1)];
}

function encode(text: string): string {
  return encodeURIComponent(text.toWellFormed());
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw malformed('it has a "%" that starts no valid escape; write a literal one as %25');
  }
}
