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

/** Where Redis has shards, the prefix of the partition that shares a slot with a key of the user's. */
export function slotPartitionPrefix(tag: string): string {
  return `onceguard:{${tag}}:beside:`;
}

/** What follows a partition's prefix. A key whose content a migration has to move gets the new format's number. */
const PARTITION_KEYS = {
  leases: "leases",
  records: "records:3",
  names: "names",
  largeValues: "parcels",
  largeExpiry: "large-expiry",
  waiters: "waiters",
  audit: "audit",
  schedules: "schedules",
  queues: "queues",
  sinks: "sinks",
  /** Never exists. */
  absent: "absent",
  format2Records: "records",
  format2Expiry: "expiry",
  format2Unnamed: "loose",
};
export type PartitionKey = keyof typeof PARTITION_KEYS;

export function partitionKey(prefix: string, name: PartitionKey): string {
  return prefix + PARTITION_KEYS[name];
}

export type QueueKeys = [jobs: string, due: string, taken: string, dead: string, arrived?: string, list?: string];

/** `id` is "kind:name". A list's last key is the user's own. */
export function queueKeys(prefix: string, id: string): QueueKeys {
  const key = (part: string): string => `${prefix}${part}:${id}`;
  const own = [key("jobs"), key("due"), key("taken"), key("dead")] as const;
  return id.startsWith("list:") ? [...own, key("arrived"), id.slice("list:".length)] : [...own];
}

/** Holds a list's values from a backup until all of that is restored. */
export function restoredListKey(prefix: string, id: string): string {
  return `${prefix}restored:${id}`;
}

/** Where scripts announce changes: to every client, or with an inbox at its end to one. */
export function wakeChannel(namespace: string, inbox = ""): string {
  return `onceguard:${namespace}:wake:${inbox}`;
}

/** Says that another server's data has been merged into this one. */
export function mergeKey(id: string): string {
  return `onceguard:merged:${id}`;
}

/** The parts of a namespace's or a partition's key. */
export function readKey(key: string): { tag?: string; name?: string } | undefined {
  return /^onceguard:\{(?<tag>[^}]*)\}:(?<name>.*)$/s.exec(key)?.groups;
}
