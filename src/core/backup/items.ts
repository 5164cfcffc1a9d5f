// What a backup holds, in the order of this file's `Item`. Only the audit log knows of partitions.
// An item may repeat what an earlier one said, since a namespace that is in use is read without stopping it.

export type Base64 = string;

export interface Start {
  type: "start";
  namespace: string;
  /** By Redis's clock. What was finished or accepted before this time is in the backup. */
  time: number;
  fence: number;
  /** 0 where no user has set one. */
  auditMaxAge: number;
  auditMaxBytes: number;
}

/** `key` is a once key's field, or with `queue` an id that this queue has seen. The rest is as in record/format.lua. */
export type RecordRow = [
  key: string,
  kind: number,
  expiresAt: number,
  fence: number,
  attempt: number,
  owner: number,
  endedAt: number,
  fingerprint: string,
  link: string,
  value: string,
  queue?: string,
];

export interface Queue {
  type: "queue";
  /** "kind:name". The items up to the next queue are this one's. */
  id: string;
  timing: [quiet: number, maxWait: number, maxItems: number];
}

export interface SavedJob {
  /** Attempts, errors and times, under the names that delivery/*.lua gives them. */
  about: { attempts: number; [name: string]: unknown };
  /** Set for a dead letter: they are listed by this number. */
  deadAt?: string;
  isLeased?: boolean;
  values: [id: string, bytes: Base64][];
}

export type Totals = [ran: number, stopped: number, failed: number];

export interface Log {
  type: "log";
  /** For each partition: how many events came before those that follow, and how many it had logged in all. */
  streams: { eventsBefore: number; events: number; totalsBefore: Totals }[];
  sinks: [field: string, progress: string][];
}

export type EntryRow = [partition: number, id: string, results: Base64, keys: string, params: string, outcomes: string];

export type Item =
  | Start
  | { type: "records"; rows: RecordRow[] }
  /** Packed as schedule/state.lua and lease/format.lua draw them. */
  | { type: "schedules" | "leases"; fields: [field: string, packed: Base64][] }
  | Queue
  /** Those of one key come in their order. */
  | { type: "jobs"; jobs: SavedJob[] }
  /** The values on the user's list, from the left. */
  | { type: "values"; values: Base64[] }
  /** The list's values so far are void, and come again. */
  | { type: "reread" }
  | Log
  /** In order of time. */
  | { type: "entries"; rows: EntryRow[] }
  | { type: "end"; fence: number };

/** How much has been copied. What was read twice counts twice. */
export interface Counts {
  records: number;
  /** Of queues: in jobs, and waiting on lists. */
  values: number;
  schedules: number;
  auditEntries: number;
}

export interface Summary extends Counts {
  /** That of the backup. */
  namespace: string;
  /** When the backup began, as ISO 8601. Work that finished later may be unknown to it. */
  time: string;
}

export function addTo(counts: Counts, item: Item): void {
  if (item.type === "records") counts.records += item.rows.length;
  else if (item.type === "jobs") counts.values += item.jobs.reduce((sum, job) => sum + job.values.length, 0);
  else if (item.type === "values") counts.values += item.values.length;
  else if (item.type === "schedules") counts.schedules += item.fields.length;
  else if (item.type === "entries") counts.auditEntries += item.rows.length;
}
