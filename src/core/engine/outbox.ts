// The operations that wait to be sent, and which of them make the next batch.
//
// Of two batches in flight, Redis can refuse the first and run the second: it may lack the script, or be loading its
// data, for just that long. So operations that must keep their order are never in two batches at once.
import { OnceguardError } from "../errors.js";
import { Fifo } from "../fifo.js";
import { withOutcome } from "../redis/faults.js";
import { MAX_OPERATIONS } from "./frame.js";
import type { Operation, Receiver } from "./operation.js";

const MAX_BATCH_CHARACTERS = 256 * 1024;

export interface Pending {
  operation: Operation;
  receiver: Receiver;
  /** When Redis first failed to answer while this operation waited; 0 if it never has. */
  troubledSince: number;
  /** An earlier copy may have taken effect. */
  resent: boolean;
  /** The largest batch that it may be in. */
  maxBatch: number;
}

export class Outbox extends Fifo<Pending> {
  /** The batches in flight that have operations with an order, and once they have been asked for, those orders. */
  private readonly ordered: { batch: Pending[]; orders?: Set<string | undefined> }[] = [];

  /** At most `size` operations, and none if the first ones all have to wait. Give the batch to `landed` once it has. */
  nextBatch(size: number): Pending[] {
    const batch: Pending[] = [];
    const passedOver: Pending[] = [];
    let [limit, characters, hasOrder] = [size, 0, false];
    while (this.length > 0 && characters < MAX_BATCH_CHARACTERS && passedOver.length < MAX_OPERATIONS) {
      limit = Math.min(limit, (this.first as Pending).maxBatch);
      if (batch.length >= limit) break;
      const pending = this.shift() as Pending;
      const { key, payload, weight, order } = pending.operation;
      if (order !== undefined && this.isInFlight(order)) {
        passedOver.push(pending);
        continue;
      }
      hasOrder ||= order !== undefined;
      characters += key.length + (payload?.length ?? 0) + (weight ?? 0);
      batch.push(pending);
    }
    this.putBack(passedOver);
    if (hasOrder) this.ordered.push({ batch });
    return batch;
  }

  landed(batch: Pending[]): void {
    const index = this.ordered.findIndex((each) => each.batch === batch);
    if (index >= 0) this.ordered.splice(index, 1);
  }

  private isInFlight(order: string): boolean {
    for (const each of this.ordered) {
      each.orders ??= new Set(each.batch.map(({ operation }) => operation.order));
      if (each.orders.has(order)) return true;
    }
    return false;
  }
}

/** Rejects an operation with an error that says truly whether this operation may have taken effect. */
export function giveUp(pending: Pending, error: unknown): void {
  pending.receiver.reject(error instanceof OnceguardError ? withOutcome(error, pending.resent) : error);
}
