// What the fixture holds, and how to read it through the public API. The release and the present code both run this.

/** Namespaces by their options. A sharded address puts lists and tracker keys in partitions of their own. */
export const NAMESPACES = {
  single: { partitions: 1, query: "" },
  several: { partitions: 3, query: "" },
  sharded: { partitions: 2, query: "?sharded=true" },
};

/** The longest duration that the release takes. It is every `keep`, and the maximum age of the audit log. */
export const LONGEST = "3650d";
export const AUDIT_MAX_BYTES = 300 * 1024;
export const LINK = "https://n8n.example.com/workflow/Hk3vQ9xLm2Zp7RtB/executions/4711";
export const FINGERPRINT = { order: 7, total: "19.99" };

/** Finished once keys. Format 2 stores a result over 4 kB apart, and sends one over 6 kB ahead of its script. */
export const RESULTS = [
  { key: "no result", value: undefined },
  { key: "3f2b8c1e-7a4d-4e9b-b6f0-5c1d2e3a4b5c", value: undefined },
  { key: "null result", value: null },
  { key: "small", value: { id: 1, text: "paid" } },
  { key: ["заказ", 7, "注文"], value: "готово ✓" },
  { key: "k".repeat(600), value: 1 },
  {
    key: "rich",
    value: { at: new Date(0), big: 2n ** 70n, map: new Map([[1, new Set("ab")]]), bytes: Buffer.of(0, 255) },
  },
  { key: "over 4 kB", value: "4".repeat(5000) },
  { key: "over 6 kB", value: "6".repeat(20_000) },
  { key: "fingerprint", value: 2, fingerprint: FINGERPRINT },
  { key: "link", value: undefined, link: LINK },
  { key: "odd link", value: 3, link: "https://example.com/läufe?id=007" },
  { key: "all at once", value: "a".repeat(7000), fingerprint: FINGERPRINT, link: LINK },
];

/** Finished in one batch. */
export const BATCH = Array.from({ length: 50 }, (_, index) => `batch-${index}`);

const OTHER_KEYS = [
  "omitted",
  "expired",
  "failed",
  "doubtful",
  "held",
  "crashed",
  "crashed and held",
  "running",
  "lapsing",
];

/** A queue's values are named KEY-NUMBER. Each key but "free" says what became of its first value. */
export const QUEUE_KEYS = ["dead", "later", "due", "running", "lapsing", "crashed", "free"];
export const keyOf = (name) => name.split("-")[0];
/** Large values are stored in another way, both waiting and under a lease. */
export const textOf = (name) => (["free-3", "lapsing-1"].includes(name) ? name.padEnd(10_000) : name);

/** The three kinds of queue behind one face. `textsOf` reads what a handler gets, or a dead letter. */
export const QUEUES = {
  list: {
    open: (guard) => guard.list("jobs"),
    add: (list, name) => list.push([textOf(name)]),
    textsOf: (content) => [content.value ?? content],
  },
  gather: {
    open: (guard) => guard.gather("chat"),
    add: (gather, name, keep) => gather.add(keyOf(name), textOf(name), { id: name, keep }),
    textsOf: ({ values }) => values,
    options: { quiet: "0s" },
  },
  route: {
    open: (guard) => guard.route("hooks"),
    add: (route, name, keep) =>
      route.accept(
        { ids: [name, `also ${name}`], key: keyOf(name), head: { name }, body: Buffer.from(textOf(name)) },
        { keep },
      ),
    textsOf: ({ body }) => [body.toString()],
  },
};

export const RARELY = { every: LONGEST };
export const ITEM = { keyPrefix: "orders", parentExecution: { id: "4711", workflowId: "Hk3vQ9xLm2Zp7RtB" } };

/** A sink's target that adds the id of each event to `rows`. */
export const targetOn = (rows) => ({
  batchSize: 1000,
  prepare: async () => String(rows.length),
  write: async (events) => void rows.push(...events.map(({ id }) => id)),
  find: async (ids) => rows.filter((id) => ids.has(id)),
  isTransient: () => false,
  close: async () => {},
});

export async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

const byName = async (names, read) =>
  Object.fromEntries(await Promise.all(names.map(async (name) => [name, await read(name)])));
const sortedBy = (items, nameOf) => items.toSorted((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));

/** All that an operator can see, as JSON. It leaves out results, which JSON would change, and a running lease's end. */
export async function observe(guard) {
  const onceKeys = [...RESULTS.map(({ key }) => key), ...OTHER_KEYS];
  const readers = {
    once: () => byName(onceKeys, async (key) => ({ ...(await guard.once.inspect(key)), value: undefined })),
    search: async () => [...new Set((await all(guard.once.search("batch-"))).map(({ key }) => key))].sort(),
    holders: () => byName(["shared", "awaited"], async (key) => (await guard.lock.inspect(key)).holders),
    leases: async () => sortedBy(await all(guard.leases({ kind: "once" })), ({ key }) => key),
    queues: async () => sortedBy(await guard.queues(), ({ name }) => name),
    deadLetters: () => byName(Object.keys(QUEUES), (kind) => QUEUES[kind].open(guard).deadLetters.list()),
    schedules: async () => sortedBy(await all(guard.schedule.list()), ({ name }) => name),
    // An upgrade may log events of its own, which add to the lag.
    sinks: async () => (await guard.audit.sinks()).map(({ lag: _, ...sink }) => sink),
  };
  const seen = await byName(Object.keys(readers), (name) => readers[name]());
  const withoutEnd = (_, part) => (part?.status === "running" ? { ...part, expiresAt: undefined } : part);
  return JSON.parse(JSON.stringify(seen, withoutEnd));
}
