import { performance } from "node:perf_hooks";
import { isTransient, OnceguardError } from "../errors.js";
import type { Connection } from "../redis/connection.js";
import { type Eviction, evictionOf, NO_EVICTION } from "./eviction.js";

type Info = Record<string, string>;

const STALE_AFTER = 60_000;

/** What INFO last said of the primaries. Where they differ, the worst counts. */
export class ServerFacts {
  eviction: Eviction = NO_EVICTION;
  fewestReplicas = 0;
  /** A call that changes something is then written to disk, and may wait for it. */
  hasAppendOnlyFile = false;
  private askedAt = Number.NEGATIVE_INFINITY;
  private asking: Promise<void> | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly allowEviction: boolean,
  ) {}

  refresh(): Promise<void> {
    this.asking ??= this.ask().finally(() => {
      this.asking = undefined;
    });
    return this.asking;
  }

  /** `fewestReplicas`, for a client that may never open the namespace. It is 0 where the user may not ask. */
  replicasLately(): number | Promise<number> {
    const isFresh = performance.now() - this.askedAt < STALE_AFTER;
    if (isFresh && this.asking === undefined) return this.fewestReplicas;
    return this.refresh().then(
      () => this.fewestReplicas,
      () => this.fewestReplicas,
    );
  }

  /** Asks again before it refuses, since the user may just have followed the advice in the refusal. */
  async refuseIfEvictsAnyKey(): Promise<void> {
    await this.refresh();
    if (this.eviction.drops !== "any key") return;
    throw new OnceguardError(
      "EVICTION_UNSAFE",
      `This Redis may evict any key (maxmemory-policy ${this.eviction.policy}), and finished work would then run again. ` +
        "Turn eviction off (noeviction) or set volatile-lru, or accept the risk with `allowEviction`.",
    );
  }

  private async ask(): Promise<void> {
    this.askedAt = performance.now();
    try {
      const infos = await this.connection.info();
      if (!this.allowEviction) this.eviction = evictionOf(infos);
      this.fewestReplicas = Math.min(...infos.map(onlineReplicas));
      this.hasAppendOnlyFile = infos.some((info) => info.aof_enabled === "1");
    } catch (error) {
      // A user who has accepted eviction need not be allowed INFO.
      if (!this.allowEviction || isTransient(error)) throw error;
    }
  }
}

export function onlineReplicas(info: Info): number {
  return Object.entries(info).filter(([name, text]) => /^slave\d+$/.test(name) && text.includes("state=online")).length;
}
