// The pauses of a loop that polls for something which the audit log records. They are as short as ever while the log
// moves or cannot be watched, and long while it stands still.
//
// Invariant: a pause is long only if the log was being watched before the last look began. So whatever that look did
// not see ends the pause.
import type { Engine } from "./engine.js";
import { LogWatch } from "./log-watch.js";
import type { Partition } from "./partition.js";
import type { Watch } from "./wakeups.js";

/** For changes that no script made, such as a merge of two servers. */
const LONGEST_PAUSE = 60_000;
/** Each watched log takes a connection. A loop that would need more than these keeps its short pauses. */
const MAX_LOGS = 16;

const logsByEngine = new WeakMap<Engine, Map<Partition, LogWatch>>();

export class Lull {
  private readonly shared: Map<Partition, LogWatch>;
  private readonly logs = new Map<Partition, LogWatch>();
  private mayRest = false;

  /** `watch` ends a pause early. */
  constructor(
    engine: Engine,
    partitions: readonly Partition[],
    private readonly watch: Watch = engine.wakeups.timer(),
  ) {
    this.shared = logsByEngine.get(engine) ?? new Map();
    logsByEngine.set(engine, this.shared);
    if (new Set([...this.shared.keys(), ...partitions]).size > MAX_LOGS) return;
    for (const partition of partitions) {
      const log = this.shared.get(partition) ?? new LogWatch(engine.connection, partition.key("audit"));
      log.listeners.add(this.interrupt);
      this.shared.set(partition, log);
      this.logs.set(partition, log);
    }
  }

  /** Look as soon as this resolves. */
  async pause(usual: number, signal?: AbortSignal, longest: number = LONGEST_PAUSE): Promise<void> {
    if (this.mayRest) await this.watch.rest(Math.max(usual, longest), signal);
    else await this.watch.sleep(usual, signal);
    this.mayRest = this.logs.size > 0 && [...this.logs.values()].every((log) => log.isStill);
  }

  /** The last look may have missed something. */
  readonly interrupt = (): void => {
    if (this.mayRest) this.watch.wake();
    this.mayRest = false;
  };

  /** Stops the watch too. */
  stop(): void {
    this.watch.stop();
    for (const [partition, log] of this.logs) {
      log.listeners.delete(this.interrupt);
      if (log.listeners.size > 0) continue;
      log.stop();
      this.shared.delete(partition);
    }
    this.logs.clear();
  }
}
