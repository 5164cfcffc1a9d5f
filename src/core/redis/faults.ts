// Turns what the server and the socket report into OnceguardErrors. None has a `cause`: the client attaches a command's
// arguments to its errors, and those are passwords, tokens and users' data.
import { type ErrorCode, OnceguardError } from "../errors.js";

/** An error reply: the server read the command and said no. The connection is still good. */
export class Refusal extends OnceguardError {
  /** The server's words. */
  declare readonly reply: string;

  constructor(code: ErrorCode, message: string, reply: string, outcomeUnknown = false) {
    super(code, message, { outcomeUnknown });
    Object.defineProperty(this, "reply", { value: reply });
  }
}

/** Redis 6 wraps an error raised inside a script. Later versions put the script's name after it. */
const SCRIPT_WRAPPER = /^(?:ERR Error running script \(call to \w+\): )?(?:@user_script: ?\d+: )+-?/;
/** The arguments of an unknown command, and advice on HELLO that is of no use to someone who forgot the password. */
const UNWANTED = /,? with args beginning with.*|(?<=^NOAUTH ).*/s;

export const BEING_RESTORED =
  "The namespace is being restored from a backup. Wait for that, or if it was cut off, run onceguard restore again";

const REPLIES: [pattern: RegExp, code: ErrorCode, summary: string][] = [
  [/^NOAUTH /, "AUTH_FAILED", "Redis needs a password, and the address has none"],
  [/^WRONGPASS |^ERR invalid (username-)?password/, "AUTH_FAILED", "Redis rejected the user name or password"],
  [/^ERR (AUTH <password> called|Client sent AUTH)/, "AUTH_FAILED", "The address has a password, but Redis has none"],
  [/^DENIED /, "AUTH_FAILED", "Redis is in protected mode"],
  [
    /^NOPERM |^(ERR )?(The user executing the script|ACL failure in script)/,
    "PERMISSION_DENIED",
    "The Redis user lacks a permission",
  ],
  [/^WRONGTYPE /, "WRONG_TYPE", "The key holds another type of value"],
  // Redis Enterprise has "ERR" in front.
  [
    /^(ERR )?CROSSSLOT /,
    "INVALID_ADDRESS",
    "This Redis has several shards. Add the option sharded=true to its address",
  ],
  [/^ERR unknown command .S(PUBLISH|SUBSCRIBE)/i, "INVALID_ARGUMENT", "Sharded channels need Redis 7 or later"],
  // The words of engine/open.lua.
  [/^(ERR )?FORMAT \d+ restoring/, "RESTORING", BEING_RESTORED],
  [/^(ERR )?FORMAT /, "UNSUPPORTED_FORMAT", "The data is in another format"],
  [/^OOM /, "OUT_OF_MEMORY", "Redis is out of memory"],
  [
    /^(LOADING|READONLY|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|BUSY|NOREPLICAS|UNBLOCKED|MOVED|ASK|REDIRECT) /,
    "REDIS_UNAVAILABLE",
    "Redis cannot serve the command now",
  ],
  [/^ERR max number of clients|while the cluster is down/, "REDIS_UNAVAILABLE", "Redis cannot serve the command now"],
];

export function refusal(serverText: string): Refusal {
  const reply = serverText.replace(SCRIPT_WRAPPER, "").replace(UNWANTED, "").slice(0, 500);
  const [, code, summary] = REPLIES.find(([pattern]) => pattern.test(reply)) ?? [];
  if (code) return new Refusal(code, `${summary} (${reply.trimEnd()})`, reply);
  // A script that breaks halfway keeps the writes it has made.
  const line = /user_script: ?\d+/.exec(serverText)?.[0];
  const where = line === undefined || reply.includes(line) ? "" : `${line}: `;
  return new Refusal("REDIS_ERROR", `Redis refused the command (${where}${reply})`, reply, line !== undefined);
}

const SOCKET_FAULTS: Record<string, string> = {
  ECONNREFUSED: "the connection was refused. Check the port, and that Redis is running",
  ENOTFOUND: "the host name is not known",
  EAI_AGAIN: "the host name could not be looked up",
  ENOENT: "there is no such socket file",
  EACCES: "permission to connect was denied",
};
const UNTRUSTED = /SELF_SIGNED|UNABLE_TO_(GET|VERIFY)|CERT_UNTRUSTED/;

/** Why a connection ended before the server's first answer. Node's own messages are left out: they quote the host. */
export function connectFault(label: string, tls: boolean, error?: NodeJS.ErrnoException): OnceguardError {
  const code = error?.code ?? "ECONNRESET";
  const tlsFault = (reason: string): OnceguardError =>
    new OnceguardError("TLS_FAILED", `TLS with Redis at ${label} failed (${code}): ${reason}.`);
  if (UNTRUSTED.test(code)) return tlsFault("its certificate is not trusted. Give its authority as `tlsCa`");
  if (code === "ERR_TLS_CERT_ALTNAME_INVALID") return tlsFault("its certificate is for another name. Set sslHost");
  if (/ALERT.*(CERTIFICATE|UNKNOWN_CA)/.test(code)) return tlsFault("it wants a client certificate that it trusts");
  if (/WRONG_VERSION_NUMBER|PACKET_LENGTH/.test(code)) return tlsFault("the port does not speak TLS");
  if (/CERT|^ERR_(SSL|TLS)_|^EPROTO$/.test(code)) return tlsFault("the handshake was rejected");
  if (code !== "ECONNRESET" && code !== "EPIPE") return unreachable(label, SOCKET_FAULTS[code] ?? code);
  const hint = tls
    ? "It may want a client certificate, or no TLS"
    : "If the port expects TLS, use rediss:// or ssl=true";
  return unreachable(label, `it closed the connection without an answer. ${hint}`);
}

export function unreachable(label: string, reason: string): OnceguardError {
  return new OnceguardError("REDIS_UNAVAILABLE", `Cannot reach Redis at ${label}: ${reason}.`);
}

export function closed(): OnceguardError {
  return new OnceguardError("CLOSED", "The guard is closed.");
}

const OUTCOME_UNKNOWN = " The command's outcome is unknown.";
const NOT_SENT = " The command was not sent.";

/** The same fault, for a command that was already on its way. */
export function inFlight({ code, message }: OnceguardError): OnceguardError {
  return new OnceguardError(code, message + OUTCOME_UNKNOWN, { outcomeUnknown: true });
}

export function notSent(reason: string): OnceguardError {
  return new OnceguardError("REDIS_UNAVAILABLE", reason + NOT_SENT);
}

/** The fault of one command, for a call that took several tries or none. */
export function withOutcome(error: OnceguardError, outcomeUnknown: boolean): OnceguardError {
  if (error.outcomeUnknown === outcomeUnknown) return error;
  const reason = error.message.replace(OUTCOME_UNKNOWN, "").replace(NOT_SENT, "");
  const message = outcomeUnknown ? `${reason} An earlier try may have taken effect.` : reason;
  return new OnceguardError(error.code, message, { cause: error.cause, outcomeUnknown });
}

/** Of the failures of several servers, the one to report: one that a person must fix, before one that may pass. */
export function mostTelling(errors: OnceguardError[]): OnceguardError {
  const lasting = errors.find(({ code }) => code !== "REDIS_UNAVAILABLE" && code !== "TIMEOUT");
  const messages = new Set(errors.map(({ message }) => message));
  return lasting ?? new OnceguardError("REDIS_UNAVAILABLE", [...messages].slice(0, 3).join(" "));
}
