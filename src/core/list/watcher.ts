// Producers need nothing but LPUSH, so only a blocking command can tell an idle consumer of a value. Redis 6.0 has none
// that leaves the list alone: BRPOPLPUSH moves the value to a list of ours, `arrived`, which every take empties first.
import { setTimeout as sleep } from "node:timers/promises";
import type { Watcher } from "../delivery/intake.js";
import type { DeliveryQueue } from "../delivery/queue.js";
import { hasCode, isTransient } from "../errors.js";
import type { Connection } from "../redis/connection.js";
import { queueKeys } from "../redis/keys.js";

const BLOCK_SECONDS = 5;
const RETRY_DELAY = 200;

export class ListWatcher implements Watcher {
  private connection: Promise<Connection> | undefined;
  private closing: Promise<void> | undefined;

  constructor(private readonly queue: DeliveryQueue) {}

  async wait(): Promise<void> {
    const { engine, name, id, partition } = this.queue;
    const [, , , , arrived] = queueKeys(partition.prefix, id);
    if (this.closing !== undefined) return;
    try {
      this.connection ??= engine.connection.dedicated().catch((error: unknown) => {
        this.connection = undefined;
        throw error;
      });
      const connection = await this.connection;
      if (this.closing !== undefined) return;
      await connection.call("BRPOPLPUSH", [name, arrived as string, BLOCK_SECONDS]);
    } catch (error) {
      if (this.closing !== undefined) return;
      if (!isTransient(error) && !hasCode(error, "OUT_OF_MEMORY")) throw error;
      await sleep(RETRY_DELAY, undefined, { ref: false });
    }
  }

  close(): Promise<void> {
    this.closing ??= Promise.resolve(this.connection).then(
      (connection) => connection?.close(),
      () => {},
    );
    return this.closing;
  }
}
