import { setImmediate as nextTurn } from "node:timers/promises";
import { ClusterRouter } from "./cluster.js";
import { type Argument, infoFields, routingKey } from "./commands.js";
import { discover } from "./discover.js";
import type { Action, Failover, Router } from "./link.js";
import { childOf } from "./scope.js";
import { type LinkSettings, type PlainSettings, readSettings, withSecureContext } from "./settings.js";
import { type Subscription, type SubscriptionEvents, type SubscriptionKind, subscribe } from "./subscriber.js";
import type { ConnectionOptions } from "./types.js";
import { type Acknowledged, type Confirmation, waitForReplicas } from "./wait.js";
import type { Wire } from "./wire.js";

export { connectionOptionNames } from "./settings.js";
export type { Argument, PlainSettings, Subscription };

/**
 * A link to Redis. A command is sent at most once: whether to repeat it is the caller's decision.
 * Command names and keywords are written in capitals, and but for scripts the key is the first argument.
 */
export class Connection {
  readonly isCluster: boolean;
  /** Whether a script's keys must share a slot: on a Cluster, and behind a proxy that shows several shards as one. */
  readonly isSharded: boolean;
  /** Milliseconds after which an unanswered command fails with TIMEOUT. A blocking command gets its own time on top. */
  readonly timeout: number;
  /** For users' channels. Nothing here applies it. */
  readonly channelPrefix: string;
  /** Undefined for a plain address, where nobody can say whether the server has been replaced. */
  readonly failover: Failover | undefined;
  // Truly private, so that logging a guard cannot show the password.
  readonly #settings: LinkSettings;
  readonly #router: Router;
  readonly #scope: AbortController;
  readonly #plainCalls = new Set<Promise<unknown>>();
  #isWindingDown = false;

  private constructor(settings: LinkSettings, router: Router, scope: AbortController) {
    this.isCluster = router instanceof ClusterRouter;
    this.isSharded = this.isCluster || settings.sharded;
    this.timeout = settings.timeout;
    this.channelPrefix = settings.channelPrefix;
    this.failover = router.failover;
    this.#settings = settings;
    this.#router = router;
    this.#scope = scope;
  }

  /** Resolves once the server has answered. Refuses options that it does not know. */
  static async open(address: string | undefined, options: ConnectionOptions = {}): Promise<Connection> {
    return Connection.#open(readSettings(address, options));
  }

  /** Opens a connection like the one that gave these settings, in any thread. */
  static async reopen(settings: PlainSettings): Promise<Connection> {
    return Connection.#open(withSecureContext(settings));
  }

  static async #open(settings: LinkSettings, parent?: AbortSignal): Promise<Connection> {
    const scope = childOf(parent);
    try {
      return new Connection(settings, await discover(settings, scope.signal), scope);
    } catch (error) {
      scope.abort();
      throw error;
    }
  }

  /** Another connection to the same place, for commands that block. Closing this one closes it too. */
  dedicated(): Promise<Connection> {
    return Connection.#open(this.#settings, this.#scope.signal);
  }

  /**
   * One socket to the server that has `key`, for a command that blocks for long. It is not reconnected. The kernel probes
   * it every heartbeat, which finds a server that has gone silent and costs no command.
   */
  async wireTo(key: string): Promise<Wire> {
    const wire = await this.#router.open(key, this.#scope.signal);
    wire.socket.setKeepAlive(true, this.#settings.heartbeat);
    return wire;
  }

  /** For `reopen`. It holds the password. */
  plainSettings(): PlainSettings {
    const { secureContext: _, ...plain } = this.#settings;
    return plain;
  }

  /** Sends one command. Bulk replies are strings. */
  call(command: string, args: Argument[]): Promise<unknown> {
    return this.#route(command, args, (wire) => wire.send(command, args));
  }

  /** Sends one command. Bulk replies are Buffers. */
  callBuffer(command: string, args: Argument[]): Promise<unknown> {
    return this.#route(command, args, (wire) => wire.send(command, args, true));
  }

  /** Like `call`, but the commands given in one turn of the event loop leave in one write. */
  callPipelined(command: string, args: Argument[], asBytes = false): Promise<unknown> {
    return this.#route(command, args, (wire) => {
      if (wire.socket.writableCorked === 0) {
        wire.socket.cork();
        process.nextTick(() => wire.socket.uncork());
      }
      return wire.send(command, args, asBytes);
    });
  }

  /**
   * Sends one command with WAIT behind it on the same socket, which alone can vouch for the write. Later commands stall
   * until WAIT returns.
   */
  callReplicated(
    command: string,
    args: Argument[],
    { asBytes, ...wanted }: Confirmation & { asBytes?: boolean },
  ): Promise<{ reply: unknown; acknowledged: Acknowledged }> {
    return this.#route(command, args, async (wire) => {
      const reply = wire.send(command, args, asBytes);
      const waited = waitForReplicas(wire, wanted);
      return { reply: await reply, acknowledged: await waited };
    });
  }

  /** Sends one command to each primary, in the order of `slotRanges`. */
  callPrimaries(command: string, args: Argument[]): Promise<unknown[]> {
    return this.#router.runOnPrimaries((wire) => wire.send(command, args));
  }

  /** Resolves when every primary has answered PING. */
  async ping(): Promise<void> {
    await this.callPrimaries("PING", []);
  }

  /** The fields of INFO, for each primary. */
  async info(): Promise<Record<string, string>[]> {
    return (await this.callPrimaries("INFO", [])).map(infoFields);
  }

  /** For each primary of a Cluster, the slot ranges it serves. Empty on any other server. */
  async slotRanges(): Promise<[first: number, last: number][][]> {
    return this.#router instanceof ClusterRouter ? this.#router.slotRanges() : [];
  }

  /**
   * Subscribes on a connection of its own, and resolves once subscribed. After a break it calls `onDown`, and `onUp`
   * when it is subscribed again. Sharded channels must share a slot.
   */
  subscribe(channels: string[], events: SubscriptionEvents, kind: SubscriptionKind = "channel"): Promise<Subscription> {
    const { heartbeat } = this.#settings;
    return subscribe(
      { channels, kind, heartbeat, open: (signal) => this.#router.open(channels[0], signal) },
      events,
      this.#scope.signal,
    );
  }

  get isWindingDown(): boolean {
    return this.#isWindingDown;
  }

  /** Has `windDown` wait for a call that is never repeated, and so would lose values if it were cut off. */
  async seeThrough<T>(call: Promise<T>): Promise<T> {
    this.#plainCalls.add(call);
    try {
      return await call;
    } finally {
      this.#plainCalls.delete(call);
    }
  }

  /** Resolves once the calls given to `seeThrough` so far have ended. Commands still go through. */
  async windDown(): Promise<void> {
    this.#isWindingDown = true;
    await Promise.allSettled(this.#plainCalls);
  }

  /** Ends every socket and timer, subscriptions included. Commands under way fail with CLOSED. */
  async close(): Promise<void> {
    this.#scope.abort();
    // Sockets are released at the end of the turn in which they were destroyed.
    await nextTurn();
    await nextTurn();
  }

  #route<T>(command: string, args: Argument[], action: Action<T>): Promise<T> {
    return this.#router.run(this.isCluster ? routingKey(command, args) : undefined, action);
  }
}
