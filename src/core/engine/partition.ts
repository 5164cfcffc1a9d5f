import { type PartitionKey, partitionKey } from "../redis/keys.js";
import type { Batcher } from "./batcher.js";
import { Gate } from "./gate.js";
import { LossDetector } from "./loss-detector.js";
import type { Primary } from "./primary.js";
import type { Program } from "./program.js";

/** The keys under one hash tag: one fence counter, one audit stream, and the unit that a script works on. */
export class Partition {
  readonly batchers = new Map<Program, Batcher>();
  readonly lossDetector: LossDetector = new LossDetector();
  /** Shut while replicas are counted for operations that need more of them. */
  readonly gate: Gate = new Gate();
  /** The primary that answered for it last. */
  primary: Primary | undefined;
  /** Set while this client brings it up to the current format. */
  migration: Promise<void> | undefined;

  constructor(
    readonly prefix: string,
    /** False in the slot of a user's key, where Redis has shards: there, events are passed on after the change. */
    readonly isAudited: boolean,
    /** By how many milliseconds at most its server's clock is ahead of `performance.now()`. */
    public clockAhead: number,
  ) {}

  key(name: PartitionKey): string {
    return partitionKey(this.prefix, name);
  }
}

/** Which of `count` partitions holds a key: FNV-1a over its UTF-16 units, then mixed. Part of the stored format. */
export function partitionIndex(key: string, count: number): number {
  if (count === 1) return 0;
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  return ((hash ^ (hash >>> 13)) >>> 0) % count;
}
