// Keeps every client out of a namespace while it is restored. One that opens it finds `restoring` in its layout, and
// one that had it open finds the mark of lock.lua in each partition.
//
// Each change can be repeated, and a later restore takes both over from an earlier one, alive or not. Until the layout
// says `loaded` it clears away what that one wrote; after that it only finishes opening the namespace.
import { placeOf } from "../../delivery/queue.js";
import type { Engine } from "../../engine/engine.js";
import { FORMAT, type Layout } from "../../engine/layout.js";
import { Params, type Result } from "../../engine/operation.js";
import type { Partition } from "../../engine/partition.js";
import { Program } from "../../engine/program.js";
import { Store } from "../../engine/store.js";
import { OnceguardError } from "../../errors.js";
import { layoutKey, type PartitionKey, restoredListKey } from "../../redis/keys.js";
import { Script } from "../../redis/script.js";
import lua from "./lock.lua";
import { type Destination, takenOver } from "./writer.js";

const LOCK = new Program(lua).migrating();
const LOOK = new Program(lua).migrating().unconfirmed();

/** Replaces ARGV[1] with ARGV[2], where "" is no key. Deleting first lets the write through on a full server. */
const SWAP = new Script(`
  local stored = redis.call('GET', KEYS[1]) or ''
  if stored ~= ARGV[1] then return stored == ARGV[2] and 1 or 0 end
  redis.call('DEL', KEYS[1])
  if ARGV[2] ~= '' then redis.call('SET', KEYS[1], ARGV[2]) end
  return 1`);

/** For a hash, `count` fields are read at a time, which must be few where one can hold megabytes. */
type Shape = { type: "hash"; count: number } | { type: "zset" | "set" | "list" | "stream" };
const [SMALL_FIELDS, LARGE_FIELDS]: [Shape, Shape] = [
  { type: "hash", count: 100 },
  { type: "hash", count: 1 },
];

/** What a restore writes to. The set of queues is last, since it leads to their keys. */
const WRITTEN: [PartitionKey, Shape][] = [
  ["leases", SMALL_FIELDS],
  ["records", SMALL_FIELDS],
  ["names", SMALL_FIELDS],
  ["largeValues", LARGE_FIELDS],
  ["largeExpiry", { type: "zset" }],
  ["schedules", SMALL_FIELDS],
  ["sinks", SMALL_FIELDS],
  ["audit", { type: "stream" }],
  ["queues", { type: "set" }],
];

export class RestoreLock implements Destination {
  readonly joins = false;
  readonly store: Store;
  private readonly held = new Set<Partition>();

  /** `stored` is the layout's text as it stands in Redis, or "". */
  constructor(
    private readonly engine: Engine,
    private readonly partitions: string[],
    readonly token: string,
    public stored: string,
  ) {
    const { connection, server, settings } = engine;
    const facts = { firstReplicas: server.fewestReplicas, writesToDisk: server.hasAppendOnlyFile, clockAhead: 0 };
    const { namespace, minReplicas } = settings;
    this.store = new Store(
      connection,
      { namespace, minReplicas, layout: { format: FORMAT, partitions }, ...facts },
      { openWriter: () => connection.dedicated(), onBatch() {}, onWarning: engine.warn },
    );
  }

  /** Without `restoring`, clients can open it. */
  setLayout(restoring?: Layout["restoring"]): Promise<void> {
    return this.swapLayout(JSON.stringify({ format: FORMAT, partitions: this.partitions, restoring }));
  }

  async swapLayout(text: string): Promise<void> {
    const { connection, settings } = this.engine;
    const args = [1, layoutKey(settings.namespace), this.stored, text];
    if (!Number(await SWAP.run(args, (command, all) => connection.call(command, all)))) throw takenOver();
    this.stored = text;
  }

  /** Changes nothing. */
  async isEmpty(): Promise<boolean> {
    const operation = { key: "restore:", params: new Params({ action: "restore.lock", onlyLooks: true }) };
    const results = await Promise.all(this.store.partitions.map((each) => this.store.submit(LOOK, operation, each)));
    return results.every(({ outcome }) => outcome === "done");
  }

  /** Locks each partition that is empty or another restore's, and says whether all were. */
  async lockAll(): Promise<boolean> {
    return (await Promise.all(this.store.partitions.map((partition) => this.lock(partition)))).every(Boolean);
  }

  async enter(partition: Partition): Promise<void> {
    if (!this.held.has(partition) && !(await this.lock(partition))) throw holdsData(this.engine);
  }

  emptyList(partition: Partition, key: string): Promise<void> {
    return this.empty(partition, key, { type: "list" });
  }

  /** Removes all that this or an earlier restore wrote. */
  async clear(): Promise<void> {
    const homes = [...this.held].filter(({ isAudited }) => isAudited);
    for await (const id of this.queuesIn(homes)) {
      const { partition, keys } = placeOf(this.store, id);
      if (!this.held.has(partition) && !(await this.lock(partition))) continue;
      const [jobs, due, , dead] = keys as [string, string, string, string];
      await Promise.all([
        this.empty(partition, jobs, LARGE_FIELDS),
        ...[due, dead].map((key) => this.empty(partition, key, { type: "zset" })),
        this.emptyList(partition, restoredListKey(partition.prefix, id)),
      ]);
    }
    // Those beside lists first, since only the others lead to them.
    for (const group of [[...this.held].filter(({ isAudited }) => !isAudited), homes]) {
      await Promise.all(
        group.map(async (partition) => {
          for (const [name, shape] of WRITTEN) await this.empty(partition, partition.key(name), shape);
        }),
      );
    }
  }

  /** After `clear`. With `remove`, the partitions' last keys go too. */
  async release(remove: boolean): Promise<void> {
    for (const partition of this.held) {
      await this.runOwned(partition, "unlock", { isEmptied: true });
      if (remove) await this.engine.connection.call("DEL", [partition.key("leases")]);
    }
    this.held.clear();
  }

  /** Lets clients in. A partition that answers "lost" here has been opened before. */
  async open(): Promise<void> {
    for await (const id of this.queuesIn(this.store.partitions)) {
      if (!id.startsWith("list:")) continue;
      const { partition, keys } = placeOf(this.store, id);
      const touches = [restoredListKey(partition.prefix, id), keys.at(-1) as string];
      while ((await this.run(partition, "hand-over", {}, touches)).outcome === "more");
    }
    await Promise.all(this.store.known.map((partition) => this.run(partition, "unlock")));
    await this.setLayout();
  }

  private async lock(partition: Partition): Promise<boolean> {
    if ((await this.run(partition, "lock")).outcome === "done") this.held.add(partition);
    return this.held.has(partition);
  }

  private async *queuesIn(partitions: readonly Partition[]): AsyncGenerator<string> {
    for (const partition of partitions) {
      let cursor = "0";
      do {
        const [next, ids] = (await this.engine.read("SSCAN", [partition.key("queues"), cursor])) as [Buffer, Buffer[]];
        cursor = String(next);
        yield* ids.map(String);
      } while (cursor !== "0");
    }
  }

  private async empty(partition: Partition, key: string, shape: Shape): Promise<void> {
    for (let cursor: string | undefined = "0"; cursor !== undefined; ) {
      cursor = (await this.runOwned(partition, "empty", { ...shape, cursor }, [key])).detail?.toString();
    }
  }

  private async runOwned(...args: Parameters<RestoreLock["run"]>): Promise<Result> {
    const result = await this.run(...args);
    if (result.outcome === "lost") throw takenOver();
    return result;
  }

  private run(partition: Partition, verb: string, fields: object = {}, touches?: string[]): Promise<Result> {
    const params = new Params({ action: `restore.${verb}`, ...fields });
    // Each may do a call's worth of work, and this weight gives it a batch of its own.
    return this.store.submit(LOCK, { key: "restore:", params, token: this.token, touches, weight: 2 ** 20 }, partition);
  }
}

export class HoldsData extends OnceguardError {}

export function holdsData({ settings }: Engine): HoldsData {
  const message = `Namespace "${settings.namespace}" is in use or holds data. Restore under a name that is not, with --namespace.`;
  return new HoldsData("INVALID_ARGUMENT", message);
}
