import { placeOf } from "../../delivery/queue.js";
import type { Partition } from "../../engine/partition.js";
import { invalid } from "../../errors.js";
import { layoutKey, restoredListKey } from "../../redis/keys.js";
import type { Base64, Queue, SavedJob, Start } from "../items.js";
import type { Writer } from "./writer.js";

/** What to do with a backup's waiting values for a list that has some, or is the original's. By default that is refused. */
export type ListsChoice = "add" | "keep";

const IN_DOUBT = "It was being delivered when its data was copied here, so it may have had its effect.";
/** Adding to a batch rewrites the list of its values. */
const VALUE_WEIGHT = 2048;

/** Takes in the items of one queue. */
export class QueueLoader {
  private readonly id: string;
  private readonly partition: Partition;
  private readonly touches: string[];
  private listed = 0;

  constructor(
    private readonly writer: Writer,
    private readonly queue: Queue,
    private readonly start: Start,
  ) {
    this.id = queue.id;
    ({ partition: this.partition, keys: this.touches } = placeOf(writer.destination.store, queue.id));
  }

  async begin(): Promise<void> {
    const { writer, id, partition, touches } = this;
    if (!partition.isAudited) {
      // First, since whoever clears up after a killed restore finds the partition by this.
      writer.send(writer.destination.store.partitionOf(id), { key: id, params: writer.params("register") });
      await writer.catchUp(0);
      await writer.destination.enter(partition);
    }
    const params = writer.params("queue", { queue: id, timing: this.queue.timing, fence: this.start.fence });
    writer.send(partition, { key: id, params, touches, order: id });
  }

  addJob({ about, deadAt, isLeased, values }: SavedJob): void {
    const { writer, id: queue, touches } = this;
    const inDoubt = { attempts: about.attempts + 1, error: IN_DOUBT, failedAt: this.start.time };
    const job = isLeased ? { ...about, ...inDoubt, isSuspect: undefined, watched: undefined } : about;
    const isDead = isLeased || deadAt !== undefined || undefined;
    for (const [id, bytes] of values) {
      const params = writer.params("value", { queue, id, jobId: values[0]?.[0], job, isDead, deadAt });
      const payload = Buffer.from(bytes, "base64");
      writer.send(this.partition, { key: queue, params, payload, touches, order: queue, weight: VALUE_WEIGHT });
    }
  }

  /** They wait on a list of ours until all is loaded, since anyone can pop from the user's. */
  async addValues(values: Base64[], lists: ListsChoice | undefined): Promise<void> {
    const { writer, id: order, partition } = this;
    if (lists === "keep") return;
    if (this.listed === 0) await this.checkList(lists);
    const [params, touches] = [writer.params("listed"), [restoredListKey(partition.prefix, this.id)]];
    for (const value of values) {
      writer.send(partition, {
        key: String(this.listed++),
        params,
        payload: Buffer.from(value, "base64"),
        touches,
        order,
      });
    }
  }

  async dropValues(): Promise<void> {
    if (this.listed === 0) return;
    await this.writer.catchUp(0);
    await this.writer.destination.emptyList(this.partition, restoredListKey(this.partition.prefix, this.id));
    this.listed = 0;
  }

  /** A list lies outside the namespace, so its values may be these very ones, or newer ones. Only a person knows. */
  private async checkList(lists: ListsChoice | undefined): Promise<void> {
    const list = this.touches.at(-1) as string;
    const length = Number(await this.writer.destination.store.connection.call("LLEN", [list]));
    if (lists === "add") return;
    if (length > 0) {
      throw invalid(
        `The list ${list} already has values. If they are those of the backup, as on its own server, give --lists keep. If they are others, give --lists add.`,
      );
    }
    if (await this.isBesideOriginal()) {
      throw invalid(
        `On this server, namespace "${this.start.namespace}" would share the list ${list}, and may have worked off the backup's values. To leave the list as it is, give --lists keep. To have them delivered, give --lists add.`,
      );
    }
  }

  private async isBesideOriginal(): Promise<boolean> {
    const { connection, settings } = this.writer.destination.store;
    if (settings.namespace === this.start.namespace) return false;
    // A user may be allowed only the keys of its own namespace, and then cannot rule it out.
    return (await connection.call("GET", [layoutKey(this.start.namespace)]).catch(() => "")) !== null;
  }
}
