// The peer of the service, as a process: node http.js PORT [REDIS_URL]. It is fastify with a peer library or the bare
// Redis commands behind each path. It logs nothing, keeps no audit log, and checks neither token nor fields.
import { createHmac, timingSafeEqual } from "node:crypto";
import { Readable } from "node:stream";
import Fastify from "fastify";

const [port, url] = process.argv.slice(2);
const app = Fastify({ bodyLimit: 5 * 1024 * 1024 });

app.get("/metrics", async () => {
  const { user, system } = process.cpuUsage();
  return `process_cpu_seconds_total ${(user + system) / 1e6}`;
});

const post = (path, answer) =>
  app.post(`/v1/${path}`, ({ body }) => (Array.isArray(body) ? Promise.all(body.map(answer)) : answer(body)));

async function onceRoutes() {
  const { Idempotency } = await import("@node-idempotency/core");
  const { RedisStorageAdapter } = await import("@node-idempotency/storage-adapter-redis");
  const storage = new RedisStorageAdapter({ url });
  await storage.connect();
  const idempotency = new Idempotency(storage, { keyMaxLength: 2048 });
  // With no body, there is no fingerprint to hash.
  const requestOf = (key) => ({ headers: { "idempotency-key": key }, path: "/", method: "POST" });

  post("once/claim", async ({ key, token }) => {
    const replayed = await idempotency.onRequest(requestOf(key));
    return replayed ? { status: "duplicate", value: replayed.body } : { status: "claimed", token };
  });
  post("once/complete", async ({ key, value }) => {
    await idempotency.onResponse(requestOf(key), { body: value });
    return { status: "completed" };
  });
}

function commandRoutes(redis) {
  const script = (name, numberOfKeys, lua) => redis.defineCommand(name, { numberOfKeys, lua });
  script("unlock", 1, "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end");

  post("lock/claim", async ({ key, token }) =>
    (await redis.set(key, token, "PX", 30_000, "NX")) ? { status: "claimed", token } : { status: "busy" },
  );
  post("lock/release", async ({ key, token }) => ({ status: (await redis.unlock(key, token)) ? "released" : "lost" }));
  post("schedule/inspect", async ({ name }) => JSON.parse(await redis.hget("schedules", name)));
  post("gather/add", async ({ name, key, value }) => {
    await Promise.all([redis.rpush(`${name}:${key}`, JSON.stringify(value)), redis.zadd(name, Date.now() + 5000, key)]);
    return { status: "added" };
  });
  post("list/push", async ({ name, values }) => {
    const listLength = await redis.lpush(name, values);
    return { rows: values.map((request) => ({ isSuccess: true, message: "Pushed.", request, listLength })) };
  });
  post("list/pop", async ({ name, max = 1 }) => ({ values: await redis.rpop(name, max) }));
  post("list/take", async ({ name }) => {
    const value = await redis.rpoplpush(name, `${name}:taken`);
    return { values: [{ value, token: value }] };
  });
  post("list/complete", async ({ name, token }) => ({
    status: (await redis.lrem(`${name}:taken`, -1, token)) ? "completed" : "lost",
  }));
  post("channel/publish", async ({ name, messages }) => {
    const counts = await Promise.all(messages.map((message) => redis.publish(name, message)));
    const row = (request, n) => ({ isSuccess: true, message: "Published.", request, subscriberCount: counts[n] });
    return { rows: messages.map(row) };
  });
  post("track", async ({ action, keyPrefix, itemId, keySuffix, TTL, parentExecution }) => {
    const fullKey = `${keyPrefix}:${itemId}:${keySuffix}`;
    const timestamp = new Date().toISOString();
    const value = JSON.stringify({ status: "in_progress", startedAt: timestamp, parentExecution });
    const success = (await redis.set(fullKey, value, "EX", TTL, "NX")) !== null;
    const record = { timestamp, action, keyPrefix, itemId, fullKey, ttl_seconds: TTL, parentExecution };
    await redis.publish("redis-audit-log", JSON.stringify(record));
    return { success, actionPerformed: action, itemId };
  });

  /** One stream entry for each event, which holds its line ready-made. */
  async function* auditLines() {
    for (let page = await redis.xrange("audit", "-", "+", "COUNT", 1000); page.length > 0; ) {
      yield page.map(([, [, line]]) => `${line}\n`).join("");
      page = await redis.xrange("audit", `(${page.at(-1)[0]}`, "+", "COUNT", 1000);
    }
  }
  app.get("/v1/audit", async () => Readable.from(auditLines()));

  script(
    "accept",
    2,
    "if redis.call('SET', KEYS[1], 1, 'NX', 'EX', 2592000) then return redis.call('LPUSH', KEYS[2], ARGV[1]) end",
  );
  app.register(async (hooks) => {
    hooks.addContentTypeParser("application/json", { parseAs: "buffer" }, (_, body, done) => done(null, body));
    hooks.post("/hooks/github", async ({ headers, body }) => {
      const signature = `sha256=${createHmac("sha256", process.env.SECRET).update(body).digest("hex")}`;
      if (!timingSafeEqual(Buffer.from(signature), Buffer.from(headers["x-hub-signature-256"])))
        throw new Error("Forged.");
      const event = Buffer.concat([Buffer.from(JSON.stringify(headers)), body]);
      return { status: (await redis.accept(headers["x-github-delivery"], "events", event)) ? "accepted" : "duplicate" };
    });
  });
}

if (url) {
  await onceRoutes();
  commandRoutes(new (await import("ioredis")).Redis(url, { enableAutoPipelining: true }));
} else {
  app.post("/*", async () => ({ status: "claimed" }));
}
await app.listen({ host: "127.0.0.1", port: Number(port) });
