// The peer of the service, as a process: node http.js PORT [REDIS_URL]. It is fastify with a peer library or the bare
// Redis commands behind each path. It logs nothing, keeps no audit log, and checks neither token nor fields.
import { createHmac, timingSafeEqual } from "node:crypto";
import { Readable } from "node:stream";
import Fastify from "fastify";
import { memberFor, openPool } from "../harness/pool.js";

const [port, url] = process.argv.slice(2);
const app = Fastify({ bodyLimit: 5 * 1024 * 1024 });

app.get("/metrics", async () => {
  const { user, system } = process.cpuUsage();
  return `process_cpu_seconds_total ${(user + system) / 1e6}`;
});

/** The connections in use, each as { redis, idempotency }. The requests of one socket keep to one of them. */
let pool = [];
let sockets = 0;
app.server.on("connection", (socket) => {
  socket.lane = sockets++;
});
const clientsFor = ({ raw }) => memberFor(raw.socket.lane, pool);

const post = (path, answer) =>
  app.post(`/v1/${path}`, (request) => {
    const [{ body }, clients] = [request, clientsFor(request)];
    return Array.isArray(body) ? Promise.all(body.map((item) => answer(item, clients))) : answer(body, clients);
  });

async function openClients() {
  const { Idempotency } = await import("@node-idempotency/core");
  const { RedisStorageAdapter } = await import("@node-idempotency/storage-adapter-redis");
  const storage = new RedisStorageAdapter({ url });
  await storage.connect();
  const redis = new (await import("ioredis")).Redis(url, { enableAutoPipelining: true });
  const script = (name, numberOfKeys, lua) => redis.defineCommand(name, { numberOfKeys, lua });
  script("unlock", 1, "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end");
  script(
    "accept",
    2,
    "if redis.call('SET', KEYS[1], 1, 'NX', 'EX', 2592000) then return redis.call('LPUSH', KEYS[2], ARGV[1]) end",
  );
  return { redis, idempotency: new Idempotency(storage, { keyMaxLength: 2048 }) };
}

function onceRoutes() {
  // With no body, there is no fingerprint to hash.
  const requestOf = (key) => ({ headers: { "idempotency-key": key }, path: "/", method: "POST" });

  post("once/claim", async ({ key, token }, { idempotency }) => {
    const replayed = await idempotency.onRequest(requestOf(key));
    return replayed ? { status: "duplicate", value: replayed.body } : { status: "claimed", token };
  });
  post("once/complete", async ({ key, value }, { idempotency }) => {
    await idempotency.onResponse(requestOf(key), { body: value });
    return { status: "completed" };
  });
}

function commandRoutes() {
  post("lock/claim", async ({ key, token }, { redis }) =>
    (await redis.set(key, token, "PX", 30_000, "NX")) ? { status: "claimed", token } : { status: "busy" },
  );
  post("lock/release", async ({ key, token }, { redis }) => ({
    status: (await redis.unlock(key, token)) ? "released" : "lost",
  }));
  post("schedule/inspect", async ({ name }, { redis }) => JSON.parse(await redis.hget("schedules", name)));
  post("gather/add", async ({ name, key, value }, { redis }) => {
    await Promise.all([redis.rpush(`${name}:${key}`, JSON.stringify(value)), redis.zadd(name, Date.now() + 5000, key)]);
    return { status: "added" };
  });
  post("list/push", async ({ name, values }, { redis }) => {
    const listLength = await redis.lpush(name, values);
    return { rows: values.map((request) => ({ isSuccess: true, message: "Pushed.", request, listLength })) };
  });
  post("list/pop", async ({ name, max = 1 }, { redis }) => ({ values: await redis.rpop(name, max) }));
  post("list/take", async ({ name }, { redis }) => {
    const value = await redis.rpoplpush(name, `${name}:taken`);
    return { values: [{ value, token: value }] };
  });
  post("list/complete", async ({ name, token }, { redis }) => ({
    status: (await redis.lrem(`${name}:taken`, -1, token)) ? "completed" : "lost",
  }));
  post("channel/publish", async ({ name, messages }, { redis }) => {
    const counts = await Promise.all(messages.map((message) => redis.publish(name, message)));
    const row = (request, n) => ({ isSuccess: true, message: "Published.", request, subscriberCount: counts[n] });
    return { rows: messages.map(row) };
  });
  post("track", async ({ action, keyPrefix, itemId, keySuffix, TTL, parentExecution }, { redis }) => {
    const fullKey = `${keyPrefix}:${itemId}:${keySuffix}`;
    const timestamp = new Date().toISOString();
    const value = JSON.stringify({ status: "in_progress", startedAt: timestamp, parentExecution });
    const success = (await redis.set(fullKey, value, "EX", TTL, "NX")) !== null;
    const record = { timestamp, action, keyPrefix, itemId, fullKey, ttl_seconds: TTL, parentExecution };
    await redis.publish("redis-audit-log", JSON.stringify(record));
    return { success, actionPerformed: action, itemId };
  });

  /** One stream entry for each event, which holds its line ready-made. */
  async function* auditLines({ redis }) {
    for (let page = await redis.xrange("audit", "-", "+", "COUNT", 1000); page.length > 0; ) {
      yield page.map(([, [, line]]) => `${line}\n`).join("");
      page = await redis.xrange("audit", `(${page.at(-1)[0]}`, "+", "COUNT", 1000);
    }
  }
  app.get("/v1/audit", async (request) => Readable.from(auditLines(clientsFor(request))));

  app.register(async (hooks) => {
    hooks.addContentTypeParser("application/json", { parseAs: "buffer" }, (_, body, done) => done(null, body));
    hooks.post("/hooks/github", async (request) => {
      const [{ headers, body }, { redis }] = [request, clientsFor(request)];
      const signature = `sha256=${createHmac("sha256", process.env.SECRET).update(body).digest("hex")}`;
      if (!timingSafeEqual(Buffer.from(signature), Buffer.from(headers["x-hub-signature-256"])))
        throw new Error("Forged.");
      const event = Buffer.concat([Buffer.from(JSON.stringify(headers)), body]);
      return { status: (await redis.accept(headers["x-github-delivery"], "events", event)) ? "accepted" : "duplicate" };
    });
  });
}

if (url) {
  const poolOf = await openPool(openClients);
  pool = poolOf(1);
  app.post("/pool", async ({ body }) => {
    pool = poolOf(body.size);
    return {};
  });
  onceRoutes();
  commandRoutes();
} else {
  app.post("/*", async () => ({ status: "claimed" }));
}
await app.listen({ host: "127.0.0.1", port: Number(port) });
