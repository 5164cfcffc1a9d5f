import { type Operation, Params, type ParamsFields, type Result } from "../../engine/operation.js";
import type { Partition } from "../../engine/partition.js";
import { Program } from "../../engine/program.js";
import type { Store } from "../../engine/store.js";
import { hasCode, OnceguardError } from "../../errors.js";
import lua from "./load.lua";

const LOAD_LOCKED = new Program(lua).migrating();
const LOAD_IN_USE = new Program(lua);

/** In bytes. An operation counts as OVERHEAD more than it carries. */
const MAX_UNANSWERED = 4 * 1024 * 1024;
const OVERHEAD = 2048;

/** The namespace that items go to. */
export interface Destination {
  store: Store;
  token: string;
  /** It is in use, rather than locked by the restore that has `token`. */
  joins: boolean;
  /** Comes before the first write to a partition that lies beside a user's list. */
  enter(partition: Partition): Promise<void>;
  emptyList(partition: Partition, key: string): Promise<void>;
}

export function takenOver(): OnceguardError {
  return new OnceguardError(
    "RESTORING",
    "Another restore has taken the namespace over, or Redis has lost its data. If no other is running, try again.",
  );
}

/** Sends the operations of load.lua without waiting for each, and holds the sender back when Redis is behind. */
export class Writer {
  private unanswered = 0;
  private failure: unknown;
  private wake: (() => void) | undefined;

  constructor(
    readonly destination: Destination,
    readonly merge: string | undefined,
  ) {}

  params(verb: string, fields: Partial<ParamsFields> = {}): Params {
    const { destination, merge } = this;
    return new Params({ action: `restore.${verb}`, joins: destination.joins || undefined, merge, ...fields });
  }

  /** `weight` is on top of what every operation costs. */
  send(partition: Partition, operation: Operation): void {
    if (this.failure !== undefined) return;
    const { store, token, joins } = this.destination;
    const weight = OVERHEAD + operation.params.text.length + (operation.weight ?? 0);
    const size = weight + (operation.payload?.length ?? 0);
    const settle = (failure: unknown): void => {
      this.failure ??= hasCode(failure, "OUT_OF_MEMORY") ? noRoom() : failure;
      this.unanswered -= size;
      this.wake?.();
    };
    const resolve = ({ outcome }: Result): void => settle(outcome === "lost" ? takenOver() : undefined);
    if (operation.large) operation.large.otherwise.token = token;
    this.unanswered += size;
    store.send(
      joins ? LOAD_IN_USE : LOAD_LOCKED,
      { ...operation, token, weight },
      { resolve, reject: settle },
      partition,
    );
  }

  /** Resolves when more may be sent. Throws if any operation has failed. */
  async catchUp(limit = MAX_UNANSWERED): Promise<void> {
    await this.wait(limit);
    if (this.failure !== undefined) throw this.failure;
  }

  /** Resolves when at most `limit` is unanswered. */
  async wait(limit: number): Promise<void> {
    while (this.unanswered > limit) {
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
  }
}

function noRoom(): OnceguardError {
  return new OnceguardError("OUT_OF_MEMORY", "Redis has too little memory for the backup. Raise its maxmemory.");
}
