// Every Redis name of ours. All begin with "onceguard:", so one ACL pattern covers them.

/** Holds the namespace's format version and partitions. */
export function layoutKey(namespace: string): string {
  return `onceguard:{${namespace}}:layout`;
}

/** Holds when a client last noticed that Redis had lost some of the namespace's data. */
export function lossKey(namespace: string): string {
  return `onceguard:{${namespace}}:loss`;
}

/** The hash tag of a partition. `number` is chosen for the slot that it gives. */
export function partitionTag(namespace: string, number: number): string {
  return `${namespace}:${number}`;
}

export function partitionPrefix(tag: string): string {
  return `onceguard:{${tag}}:`;
}

/** Where Redis has shards, the prefix of the keys that share a slot with a key of the user's. */
export function slotPartitionPrefix(tag: string): string {
  return `onceguard:{${tag}}:beside:`;
}

/** Where scripts announce changes: to every client, or to the one with this inbox. `wake` in batch.lua agrees. */
export function wakeChannel(namespace: string, inbox = ""): string {
  return `onceguard:${namespace}:wake:${inbox}`;
}

/** Says that another server's data has been merged into this one. */
export function mergeKey(id: string): string {
  return `onceguard:merged:${id}`;
}

/** The parts of a namespace's or a partition's key. `queue` is "kind:name", for the keys of one. */
export function readKey(key: string): { tag?: string; name?: string; queue?: string } | undefined {
  return /^onceguard:\{(?<tag>[^}]*)\}:(?<name>\w+)(?::(?<queue>.*))?$/s.exec(key)?.groups;
}
