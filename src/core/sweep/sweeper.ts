import type { Engine } from "../engine/engine.js";
import { Params } from "../engine/operation.js";
import type { Partition } from "../engine/partition.js";
import { Program } from "../engine/program.js";
import type { Store } from "../engine/store.js";
import { isTransient } from "../errors.js";
import lua from "./sweep.lua";

const SWEEP = new Program(lua).unconfirmed();

/** While a backlog lasts, the next sweep follows after this many milliseconds. */
const PAUSE = 8;
/** A sweep that is behind also follows after this many operations, so it outruns the writers. */
const OPERATIONS_PER_SWEEP = 600;
/** Under a flood, many more operations pass while one sweep waits its turn. The next then does as much more. */
const MAX_EFFORT = 3;

/** For the whole namespace, in milliseconds and bytes. */
export interface AuditLimits {
  maxAge?: number | undefined;
  maxBytes?: number | undefined;
}

interface Run {
  operations: number;
  isBehind?: boolean;
  /** Set between two sweeps. */
  pause?: NodeJS.Timeout | undefined;
}

/** Sweeps a partition when a reply says that it is due, one bounded call at a time, until it is clean. */
export class Sweeper {
  private readonly runs = new Map<Partition, Run>();
  private params: Params | undefined;

  constructor(private readonly engine: Engine) {}

  /** Comes before any sweep. */
  async storeLimits(store: Store, { maxAge, maxBytes }: AuditLimits): Promise<void> {
    const share = (bytes: number): number => Math.ceil(bytes / store.partitions.length);
    if (maxAge !== undefined || maxBytes !== undefined) {
      const params = new Params({ action: "audit.limit", maxAge, maxBytes: maxBytes && share(maxBytes) });
      const operation = { key: `namespace:${this.engine.settings.namespace}`, params };
      await Promise.all(store.partitions.map((partition) => store.submit(SWEEP, operation, partition)));
    }
    this.params = new Params({ action: "sweep", partitions: store.partitions.length });
  }

  afterBatch(partition: Partition, operations: number, isDue: boolean): void {
    const run = this.runs.get(partition);
    if (run === undefined) {
      if (isDue) this.start(partition);
      return;
    }
    run.operations += operations;
    if (run.pause !== undefined && run.isBehind && run.operations >= OPERATIONS_PER_SWEEP)
      void this.sweep(partition, run);
  }

  start(partition: Partition): void {
    if (this.runs.has(partition)) return;
    const run = { operations: 0 };
    this.runs.set(partition, run);
    void this.sweep(partition, run);
  }

  stop(): void {
    this.params = undefined;
    for (const run of this.runs.values()) clearTimeout(run.pause);
  }

  private async sweep(partition: Partition, run: Run): Promise<void> {
    clearTimeout(run.pause);
    run.pause = undefined;
    const effort = run.isBehind ? Math.min(Math.max(run.operations / OPERATIONS_PER_SWEEP, 1), MAX_EFFORT) : 1;
    run.operations = 0;
    try {
      const result =
        this.params &&
        (await this.engine.run(SWEEP, { key: "sweep:", params: this.params, payload: String(effort) }, partition));
      if (result !== undefined && result.outcome !== "clean" && this.params !== undefined) {
        run.isBehind = result.outcome === "behind";
        run.pause = setTimeout(() => this.sweep(partition, run), PAUSE).unref();
        return;
      }
    } catch (error) {
      if (!isTransient(error)) this.engine.warn(error);
    }
    this.runs.delete(partition);
  }
}
