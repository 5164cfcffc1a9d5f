// Knows whether a partition's audit log is standing still, at the cost of one blocking read every 20 seconds.
//
// Pub/Sub cannot show that nothing has happened: a message is lost when a link is down, and never sent by a user who
// may not publish. A read that goes on from the last entry misses nothing, whoever wrote the next one.
import { performance } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { isTransient } from "../errors.js";
import type { Connection } from "../redis/connection.js";
import type { Wire } from "../redis/wire.js";

/** A log is looked at this often until it has not moved, so a busy one needs no connection and no blocking read. */
const CHECK_INTERVAL = 1000;
const BLOCK = 20_000;
/** For a user who may not read the log, or a server that does not block. */
const RETRY_REFUSED_AFTER = 600_000;

export class LogWatch {
  /** While this is true, the next entry or a fault calls every listener. */
  isStill = false;
  readonly listeners = new Set<() => void>();
  private readonly stopping = new AbortController();
  private wire: Wire | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly key: string,
  ) {
    void this.run(this.stopping.signal);
  }

  stop(): void {
    this.stopping.abort();
    this.wire?.end();
  }

  private async run(signal: AbortSignal): Promise<void> {
    let seen: string | undefined;
    for (let pause = CHECK_INTERVAL; await sleep(pause, true, { signal, ref: false }).catch(() => false); ) {
      try {
        const last = await this.lastId();
        if (last === seen) await this.waitForEntryAfter(last, signal);
        seen = last;
        pause = CHECK_INTERVAL;
      } catch (error) {
        // Those who poll meet the same fault, or do not need to know of it.
        this.wire?.end();
        pause = isTransient(error) ? CHECK_INTERVAL : RETRY_REFUSED_AFTER;
      }
    }
  }

  private async lastId(): Promise<string> {
    const entries = (await this.connection.callBuffer("XREVRANGE", [this.key, "+", "-", "COUNT", 1])) as [Buffer][];
    return String(entries[0]?.[0] ?? "0-0");
  }

  private async waitForEntryAfter(id: string, signal: AbortSignal): Promise<void> {
    if (!this.wire?.usable) this.wire = await this.connection.wireTo(this.key);
    signal.throwIfAborted();
    this.isStill = true;
    try {
      for (;;) {
        const askedAt = performance.now();
        if (await this.wire.send("XREAD", ["BLOCK", BLOCK, "COUNT", 1, "STREAMS", this.key, id], true)) return;
        if (performance.now() - askedAt < BLOCK / 2) throw new Error("The server does not block.");
      }
    } finally {
      this.isStill = false;
      for (const listener of this.listeners) listener();
    }
  }
}
