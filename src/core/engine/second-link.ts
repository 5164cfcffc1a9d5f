import { Connection, type PlainSettings } from "../redis/connection.js";
import { closed } from "../redis/faults.js";
import type { Operation, Receiver } from "./operation.js";
import type { Program } from "./program.js";
import { Store, type StoreSettings } from "./store.js";

/** Plain data, which can be sent to another thread. It holds the password. */
export interface SecondLinkSettings {
  connection: PlainSettings;
  store: StoreSettings;
}

/** Runs a guard's operations where its own connection is out of reach: in another thread, or after it was closed. */
export class SecondLink {
  readonly #settings: SecondLinkSettings;
  #opening: Promise<Store> | undefined;

  constructor(settings: SecondLinkSettings) {
    this.#settings = settings;
  }

  /** Connects on first use, and again after a failure or `close`. */
  open(): Promise<Store> {
    if (this.#opening === undefined) {
      const opening = this.#connect();
      this.#opening = opening;
      opening.catch(() => {
        if (this.#opening === opening) this.#opening = undefined;
      });
    }
    return this.#opening;
  }

  /** `prefix` is that of the operation's partition. */
  send(program: Program, operation: Operation, prefix: string, receiver: Receiver): void {
    this.open().then(
      (store) => store.send(program, operation, receiver, store.named(prefix)),
      (error: unknown) => receiver.reject(error),
    );
  }

  async close(): Promise<void> {
    const opening = this.#opening;
    this.#opening = undefined;
    const store = await opening?.catch(() => undefined);
    for (const batcher of store?.batchers ?? []) batcher.abandon(closed());
    await store?.connection.close();
  }

  async #connect(): Promise<Store> {
    const connection = await Connection.reopen(this.#settings.connection);
    // Sweeping, and warning of what the server does, are left to the guard's own link.
    const owner = { openWriter: async () => connection, onBatch() {}, onWarning() {} };
    return new Store(connection, this.#settings.store, owner);
  }
}
