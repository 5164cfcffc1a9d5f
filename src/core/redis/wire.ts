// One socket, for one life. The client library only speaks the protocol here: its reconnection, offline queue and
// resending are all off, so a command is written at once or never, and what was in flight at a break is known.
import type { Socket } from "node:net";
import { AbstractConnector, Command, Redis } from "ioredis";
import { formatDuration } from "../duration.js";
import { OnceguardError } from "../errors.js";
import { type Argument, blockingTime } from "./commands.js";
import { inFlight, refusal } from "./faults.js";

const AS_TEXT = { replyEncoding: "utf8" } as const;
const AS_BYTES = {};
const CHECKS_PER_TIMEOUT = 16;

/**
 * The constructor runs its arguments through `Array.flat`, which costs more than writing them out. Text needs none of
 * it.
 */
function commandOf(name: string, args: Argument[], asBytes: boolean): Command {
  const options = asBytes ? AS_BYTES : AS_TEXT;
  const texts = args.map((arg) => (typeof arg === "number" ? String(arg) : arg));
  if (texts.some((arg) => typeof arg !== "string")) return new Command(name, texts, options);
  const command = new Command(name, [], options);
  command.args = texts;
  return command;
}

/** A command that awaits its reply. Replies come in order, so these form a queue. */
interface Pending {
  /** Milliseconds for which it asks the server to hold its reply. */
  blocking: number;
  next?: Pending;
}

export class Wire {
  /** Resolves with the reason once the socket is gone. */
  readonly ended: Promise<OnceguardError>;
  /** Whether new commands belong here. */
  usable = true;
  readonly client: Redis;
  #reason?: OnceguardError;
  #oldest?: Pending;
  #newest?: Pending;
  #watchdog?: NodeJS.Timeout;
  /** For how long this command has been the oldest with no byte arriving. */
  #silence?: { oldest: Pending; bytesRead: number; ms: number };

  /** Takes over a connected socket. Commands may be sent once `client.connect()` has resolved. */
  constructor(
    readonly socket: Socket,
    readonly label: string,
    private timeout: number,
  ) {
    this.client = new Redis({
      Connector: class extends AbstractConnector {
        constructor() {
          super(0);
        }
        connect = async (): Promise<Socket> => socket;
        override disconnect = (): void => void socket.destroy();
      },
      lazyConnect: true,
      protocol: 2,
      retryStrategy: null,
      enableOfflineQueue: false,
      enableReadyCheck: false,
      disableClientInfo: true,
      maintNotifications: "disabled",
    }).on("error", () => {});
    this.ended = new Promise((resolve) => {
      socket.once("close", () => resolve(this.end()));
    });
    socket.once("end", () => this.end());
  }

  /** Writes the command now. A command that blocks gets its blocking time on top of the time-out. */
  send(command: string, args: Argument[], asBytes = false): Promise<unknown> {
    if (!this.socket.writable) return Promise.reject(this.end());
    const request = commandOf(command, args, asBytes);
    this.client.sendCommand(request);
    this.#expect(blockingTime(command, args));
    return request.promise.then(this.#answered, this.#failed);
  }

  /**
   * For when a blocking command has returned. Valkey 9.0 and 9.1 overlook a command that arrived in pieces behind it,
   * until more bytes come.
   */
  nudge(): void {
    if (this.#oldest) this.send("PING", []).catch(() => {});
  }

  setTimeout(timeout: number): void {
    this.timeout = timeout;
    clearTimeout(this.#watchdog);
    this.#watchdog = undefined;
    this.#check();
  }

  /** Takes no more commands, and ends once those in flight are answered. */
  retire(): void {
    this.usable = false;
    if (!this.#oldest) this.end();
  }

  /** Drops the socket. Commands in flight fail with the first reason given, which is returned. */
  end(reason?: OnceguardError): OnceguardError {
    this.#reason ??=
      reason ?? new OnceguardError("REDIS_UNAVAILABLE", `Lost the connection to Redis at ${this.label}.`);
    this.usable = false;
    clearTimeout(this.#watchdog);
    this.socket.destroy();
    return this.#reason;
  }

  #expect(blocking: number): void {
    const pending = { blocking };
    if (this.#newest) this.#newest.next = pending;
    else this.#oldest = pending;
    this.#newest = pending;
    if (!this.#watchdog) this.#check();
  }

  readonly #answered = (reply: unknown): unknown => {
    this.#oldest = this.#oldest?.next;
    if (!this.#oldest) {
      this.#newest = undefined;
      if (!this.usable) this.end();
    }
    return reply;
  };

  readonly #failed = (error: Error): never => {
    if (error.name !== "ReplyError") throw inFlight(this.end());
    const refused = refusal(error.message);
    // The server was demoted, or has logged this client out. A new connection finds the primary and logs in again.
    if (/^(READONLY|NOAUTH|UNBLOCKED|REDIRECT) /.test(refused.reply)) this.usable = false;
    this.#answered(undefined);
    throw refused;
  };

  /**
   * Only silence times out: a reply that is still arriving never does, however slowly it comes. The silence is counted
   * in checks and not by the clock, so the time for which this process was too busy to read or write is left out.
   */
  readonly #check = (): void => {
    const oldest = this.#oldest;
    this.#watchdog = undefined;
    if (!oldest || this.#reason) return;
    const step = Math.ceil(this.timeout / CHECKS_PER_TIMEOUT);
    this.#watchdog = setTimeout(this.#check, step);
    if (this.#silence === undefined || this.#wasHeard) {
      this.#silence = { oldest, bytesRead: this.socket.bytesRead, ms: 0 };
      return;
    }
    this.#silence.ms += step;
    if (this.#silence.ms < this.timeout + oldest.blocking) return;
    // Timers run before the socket is read, so the reply may be there already.
    setImmediate(() => {
      if (this.#wasHeard) return;
      const waited = formatDuration(this.timeout);
      this.end(new OnceguardError("TIMEOUT", `Redis at ${this.label} did not answer within ${waited}.`));
    });
  };

  get #wasHeard(): boolean {
    return this.#silence?.oldest !== this.#oldest || this.#silence?.bytesRead !== this.socket.bytesRead;
  }
}
