import { createAudit } from "./audit/index.js";
import type { Actor, Audit } from "./audit/types.js";
import { createChannel } from "./channel/index.js";
import type { Channel } from "./channel/types.js";
import { listQueues } from "./delivery/overview.js";
import type { QueueStatus } from "./delivery/types.js";
import { createDoctor } from "./doctor/index.js";
import type { Finding } from "./doctor/types.js";
import type { Duration } from "./duration.js";
import { createGather } from "./gather/index.js";
import type { Gather } from "./gather/types.js";
import { awaitStop } from "./handler-call.js";
import type { KeyLeases, LeasesOptions } from "./lease/types.js";
import { listLeases } from "./lease/view.js";
import { createList } from "./list/index.js";
import type { List } from "./list/types.js";
import { createLock } from "./lock/index.js";
import type { Lock } from "./lock/types.js";
import { createOnce } from "./once/index.js";
import type { Once } from "./once/types.js";
import { duration, optionsReader } from "./options.js";
import { createRoute } from "./route/index.js";
import type { Route } from "./route/types.js";
import { createSchedule } from "./schedule/index.js";
import type { Schedule } from "./schedule/types.js";
import { readActor, Session } from "./session.js";
import { createTracker } from "./tracker/index.js";
import type { Track } from "./tracker/types.js";

export interface CloseOptions {
  /** How long running work gets to finish and be recorded, before its signal aborts. Default "5s". */
  wait?: Duration;
}

const readClose = optionsReader("close", { wait: duration("5s") });

/** Every feature, on one connection and one namespace. */
export class Guard {
  readonly #session: Session;
  // Features are made on first use, which keeps `as` cheap enough to call for each request.
  readonly #features = new Map<unknown, unknown>();

  /** @internal */
  constructor(session: Session) {
    this.#session = session;
  }

  /** @internal */
  static sessionOf(guard: Guard): Session {
    return guard.#session;
  }

  get namespace(): string {
    return this.#session.engine.settings.namespace;
  }

  /** Runs work once for a key, and replays its result to duplicates. */
  get once(): Once {
    return this.#feature(createOnce);
  }

  /** Lets one caller at a time, or `limit` callers, work on a key. */
  get lock(): Lock {
    return this.#feature(createLock);
  }

  /** Runs work on each tick, in one of the processes that share the schedule, and never beside its last run. */
  get schedule(): Schedule {
    return this.#feature(createSchedule);
  }

  /** Collects a burst of values under a key, and hands them over as one batch. */
  get gather(): <T = unknown>(name: string) => Gather<T> {
    return this.#feature(createGather);
  }

  /** A plain Redis list. */
  get list(): (name: string) => List {
    return this.#feature(createList);
  }

  /** A plain Pub/Sub channel. */
  get channel(): (name: string) => Channel {
    return this.#feature(createChannel);
  }

  /** Checks, adds, updates or deletes an item's state on `prefix:id:suffix` keys. */
  get track(): Track {
    return this.#feature(createTracker);
  }

  /** Takes in events once each, and keeps them until they are delivered. The webhook gateway stands on it. */
  get route(): (name: string) => Route {
    return this.#feature(createRoute);
  }

  /** Looks for server settings that weaken the guarantees. */
  get doctor(): () => Promise<Finding[]> {
    return this.#feature(createDoctor);
  }

  /** The log of every change and refusal. */
  get audit(): Audit {
    return this.#feature(createAudit);
  }

  /** Every key that is running, crashed or held, in no order. */
  leases(options?: LeasesOptions): AsyncGenerator<KeyLeases> {
    return listLeases(this.#session, options);
  }

  /** Every consumed list, gather and route, with its depth. */
  queues(): Promise<QueueStatus[]> {
    return listQueues(this.#session);
  }

  /** The same guard, with its operations attributed to this actor. Closing either closes both. */
  as(actor: Actor): Guard {
    const { engine, actor: own } = this.#session;
    const { who = own.who, link = own.link } = readActor(actor);
    return new Guard(new Session(engine, { who, link }));
  }

  /** Resolves when Redis answers PING. */
  ping(): Promise<void> {
    return this.#session.engine.connection.ping();
  }

  /** Stops schedules, consumers and listeners, lets running work finish, and leaves no socket or timer behind. */
  async close(options?: CloseOptions): Promise<void> {
    const { engine } = this.#session;
    await awaitStop(engine, engine.close(readClose(options).wait));
  }

  /** `close`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #feature<T>(create: (session: Session) => T): T {
    let feature = this.#features.get(create) as T | undefined;
    if (feature === undefined) {
      feature = create(this.#session);
      this.#features.set(create, feature);
    }
    return feature;
  }
}
