import { Script } from "../redis/script.js";
import batch from "./batch.lua";
import close from "./close.lua";
import open from "./open.lua";
import run from "./run.lua";

export interface Fragment {
  /** Operations, and functions for them. */
  lua?: string;
  /**
   * Code that runs before any function is defined: constants, or a shortcut. A shortcut decides a batch of everyday
   * operations in one loop, with the outcomes that the operations would give. It either sets `results` and does all the writes,
   * or changes nothing in Redis and leaves the batch to the operations.
   */
  early?: string;
  /** The partition's keys that the code uses. It knows "records" as the constant RECORDS. */
  keys?: readonly string[];
}

/** A script made of feature code inside the engine's. A call defines all its functions, so keep hot ones small. */
export class Program {
  readonly fragments: Fragment[];
  readonly keys: readonly string[];
  readonly script: Script;
  waitsForReplicas = true;
  isHighVolume = false;

  constructor(...fragments: Fragment[]) {
    this.fragments = fragments;
    this.keys = [...new Set(["leases", "audit", ...fragments.flatMap((fragment) => fragment.keys ?? [])])];
    const parts = [
      `local ${this.keys.map((name) => name.toUpperCase()).join(", ")} = unpack(KEYS, 1, ${this.keys.length})`,
      open,
      ...fragments.map((fragment) => fragment.early),
      "if not results then",
      batch,
      ...fragments.map((fragment) => fragment.lua),
      run,
      "end",
      close,
    ];
    this.script = new Script(parts.join("\n"));
  }

  /** The lease hash and the audit stream, which every program has, are never removed. */
  get mayEmptyKeys(): boolean {
    return this.keys.length > 2;
  }

  /** For quick operations that come in floods: under a backlog, more than two batches may be in flight. */
  highVolume(): this {
    this.isHighVolume = true;
    return this;
  }

  /** For operations that only look or tidy. They take the connection that no WAIT stalls. */
  unconfirmed(): this {
    this.waitsForReplicas = false;
    return this;
  }
}
