import { Connection, type PlainSettings } from "../redis/connection.js";
import { closed } from "../redis/faults.js";
import type { Program } from "./program.js";
import type { Result, Step } from "./step.js";
import { Store, type StoreSettings } from "./store.js";

/** Plain data, which can be sent to another thread. It holds the password. */
export interface SecondLinkSettings {
  connection: PlainSettings;
  store: StoreSettings;
}

/** Runs a guard's steps where its own connection is out of reach: in another thread, or after it was closed. */
export class SecondLink {
  readonly #settings: SecondLinkSettings;
  #opening: Promise<{ connection: Connection; store: Store }> | undefined;

  constructor(settings: SecondLinkSettings) {
    this.#settings = settings;
  }

  /** Connects on first use, and again after a failure or `close`. */
  async open(): Promise<Store> {
    this.#opening ??= this.#connect();
    const opening = this.#opening;
    try {
      return (await opening).store;
    } catch (error) {
      if (this.#opening === opening) this.#opening = undefined;
      throw error;
    }
  }

  /** `prefix` is that of the step's partition. */
  async run(program: Program, step: Step, prefix: string): Promise<Result> {
    const store = await this.open();
    return store.submit(program, step, store.named(prefix));
  }

  async close(): Promise<void> {
    const opening = this.#opening;
    this.#opening = undefined;
    const opened = await opening?.catch(() => undefined);
    for (const lane of opened?.store.lanes ?? []) lane.abandon(closed());
    await opened?.connection.close();
  }

  async #connect(): Promise<{ connection: Connection; store: Store }> {
    const connection = await Connection.reopen(this.#settings.connection);
    // Sweeping, and warning of what the server does, are left to the guard's own link.
    const owner = { openWriter: async () => connection, onBatch() {}, onWarning() {} };
    return { connection, store: new Store(connection, this.#settings.store, owner) };
  }
}
