// Each feature of /v1, and the gateway, under conditions that they were not tuned for. Rates are of requests, or of
// items where a request has many.
import { once } from "node:events";
import { createServer } from "node:http";
import { bodyOf, SENDERS } from "../contenders/gateway.js";
import { builds, withGuard } from "../harness/builds.js";
import { withDelayedRedis, withSyncedRedis } from "../harness/conditions.js";
import { withRedis } from "../harness/redis.js";
import { printTable } from "../harness/report.js";
import { isChosen, settings } from "../harness/settings.js";
import { SECRET, startPeer, startService, TOKEN, takeTurns, twins, wrk } from "../harness/wrk.js";

const MANY = 100_000;
let turns = 0;

const text = (bytes) => JSON.stringify("x".repeat(bytes));
const idOf = (n) => String(1e15 + n);

/**
 * A wrk script that posts `first`, where each ID is 16 new digits. If its answer has a token, a later request posts
 * `second` with that as its ID. Each is [path, body], and every answer must have one of `expected` near its start.
 */
function posts(expected, first, second = first) {
  const call = ([path, body]) => `call("/v1/${path}", [==[${body}]==])`;
  return () => `
    local headers = { ["Content-Type"] = "application/json", Authorization = "Bearer ${TOKEN}" }
    local count, tokens, expected = 0, {}, { ${expected.map((each) => `[==[${each}]==]`)} }
    local function newId()
      count = count + 1
      return string.format("%06d%010d", ${++turns}, count)
    end
    local function call(path, body)
      local parts = {}
      for part in (body .. "ID"):gmatch("(.-)ID") do parts[#parts + 1] = part end
      return function(id) return wrk.format("POST", path, headers, table.concat(parts, id or newId())) end
    end
    local first, second
    function init() first, second = ${call(first)}, ${call(second)} end
    function request() return #tokens > 0 and second(table.remove(tokens)) or first() end
    function response(_, _, body)
      local start, isExpected = body:sub(1, 120), false
      for _, each in ipairs(expected) do isExpected = isExpected or start:find(each, 1, true) end
      if not isExpected then io.stderr:write(start) os.exit(1) end
      ${second === first ? "" : `tokens[#tokens + 1] = start:match('"token":"(.-)"')`}
    end`;
}

const cycle = ({ stem = "order-", bytes = 20 } = {}) =>
  posts(
    ["claimed", "completed"],
    ["once/claim", `{"key":"${stem}ID","token":"ID"}`],
    ["once/complete", `{"key":"${stem}ID","token":"ID","value":${text(bytes)}}`],
  );
const pushes = (count, bytes) =>
  posts(['"isSuccess":true'], ["list/push", `{"name":"jobs","values":[${Array(count).fill(text(bytes))}]}`]);
const webhooks = (bytes) => () => SENDERS.github(bytes < 200 ? '{"id":"ID"}' : bodyOf(bytes));

async function fillList({ redis }) {
  for (let first = 0; first < MANY * Math.max(settings.seconds, 1); first += 10_000) {
    await redis.client.lpush(
      "jobs",
      Array.from({ length: 10_000 }, (_, n) => idOf(first + n)),
    );
  }
}

const ONCE = { label: "once, claim and complete", load: cycle() };
const PUSH = { label: "list, push 20 bytes", load: pushes(1, 20) };
const GATEWAY = { label: "gateway, 2 kB", load: webhooks(2048) };
const item = { action: "add", keyPrefix: "shop", itemId: "ID", keySuffix: "in_progress", TTL: 360 };
const TRACKER = {
  label: "tracker, add",
  load: posts(
    ['"success":true'],
    ["track", JSON.stringify({ ...item, parentExecution: { id: "7", workflowId: "w" } })],
  ),
};

const CASES = [
  ONCE,
  { label: "once, 1 connection", load: cycle(), connections: 1 },
  { label: "once, 500-character non-Latin keys", load: cycle({ stem: "заказ-注文-".repeat(54) }) },
  { label: "once, 500 kB results, 8 connections", load: cycle({ bytes: 500_000 }), connections: 8 },
  {
    label: "once, random arrivals, about 5,000 a second",
    load: () => `${cycle()()}\nfunction delay() return -50 * math.log(1 - math.random()) end`,
    connections: 256,
    byLatency: true,
  },
  {
    label: "once, 100,000 claims in flight, in bulk calls",
    run: (server, share) => timed(() => claimMany(server, MANY * share)),
  },
  {
    label: "lock, claim and release",
    load: posts(
      ["claimed", "released"],
      ["lock/claim", '{"key":"ID","token":"ID"}'],
      ["lock/release", '{"key":"ID","token":"ID"}'],
    ),
  },
  {
    label: "schedule, inspect",
    load: posts(['"yearly"'], ["schedule/inspect", '{"name":"yearly"}']),
    async prepare({ redis, service }) {
      const create = async (guard) => (await guard.schedule("yearly", { cron: "0 0 1 1 *" }, () => {})).stop();
      await withGuard(service.build, redis.url, create);
      await redis.client.hset("schedules", "yearly", await service.post("/v1/schedule/inspect", { name: "yearly" }));
    },
  },
  { label: "gather, add", load: posts(["added"], ["gather/add", `{"name":"chat","key":"ID","value":${text(20)}}`]) },
  PUSH,
  { label: "list, push 10,000 values, 4 connections", load: pushes(10_000, 20), items: 10_000, connections: 4 },
  { label: "list, push 500 kB, 8 connections", load: pushes(1, 500_000), connections: 8 },
  { label: "list, pop", load: posts(['"values":["'], ["list/pop", '{"name":"jobs"}']), prepare: fillList },
  {
    label: "list, take and complete",
    load: posts(
      ['"token"', "completed"],
      ["list/take", '{"name":"jobs"}'],
      ["list/complete", '{"name":"jobs","token":"ID"}'],
    ),
    prepare: fillList,
  },
  {
    label: "channel, publish",
    load: posts(['"isSuccess":true'], ["channel/publish", `{"name":"news","messages":[${text(20)}]}`]),
  },
  TRACKER,
  { label: "audit, read 100,000 events", prepare: fillAudit, run: readAudit, connections: 1 },
  { label: "gateway, 20 bytes", load: webhooks(20) },
  { label: "gateway, 500 kB, 8 connections", load: webhooks(500_000), connections: 8 },
];

async function timed(work) {
  const startedAt = performance.now();
  const operations = await work();
  const ms = performance.now() - startedAt;
  return { operations, rate: operations / (ms / 1000), p99: ms };
}

async function claimMany(server, count) {
  const claim = (_, call) =>
    server.post(
      "/v1/once/claim",
      Array.from({ length: 1000 }, (_, n) => ({ key: idOf(call * 1000 + n) })),
    );
  return (
    (await Promise.all(Array.from({ length: Math.round(count / 1000) }, claim))).join("").split('"claimed"').length - 1
  );
}

async function fillAudit({ redis, service, server }) {
  await claimMany(service, MANY);
  if (server === service) return;
  const line = (await service.get("/v1/audit?action=once&limit=1")).trim();
  const fill = "for _ = 1, ARGV[1] do redis.call('XADD', KEYS[1], '*', 'line', ARGV[2]) end";
  await redis.client.eval(fill, 1, "audit", MANY, line);
}

function readAudit(server) {
  return timed(async () => (await server.get("/v1/audit")).split("\n").length - 1);
}

/** Runs `copies` of the service and of its peer on one Redis, each with a load of its own. */
async function compare(condition, redis, cases, copies = 1) {
  const chosen = cases.filter(({ label }) => isChosen(`${condition}: ${label}`));
  if (chosen.length === 0) return;
  // A workflow that takes a second, so that accepting is what is timed.
  const target = createServer(
    (request, response) => request.resume() && setTimeout(() => response.end(), 1000).unref(),
  );
  await once(target.listen(0, "127.0.0.1"), "listening");
  const routes = { github: { sender: "github", secret: SECRET, forward: `http://127.0.0.1:${target.address().port}` } };
  const startAll = (start) => Promise.all(Array.from({ length: copies }, start));
  const sides = await Promise.all([
    ...builds.map((build) => startAll(() => startService({ redis: redis.url, routes }, build))),
    startAll(() => startPeer("fastify + peer", redis.url)),
  ]);

  const rows = [];
  try {
    // The code that all paths share takes longer to be compiled than one case's warm-up lasts.
    await Promise.all(sides.flat().map(({ url }) => wrk(url, ONCE.load(), { seconds: 1 + copies / 2 })));
    for (const { label, load, items = 1, connections = 64, byLatency, prepare, run } of chosen) {
      const drive = (server, seconds) =>
        run?.(server, seconds / settings.seconds) ?? wrk(server.url, load(), { connections, seconds });
      const entries = sides.map((servers) => ({
        label: servers[0].name,
        servers,
        async prepare() {
          await redis.client.flushall();
          const [server] = servers;
          // What the peer serves is prepared by our service.
          await prepare?.({ redis, server, service: server.build ? server : sides[0][0] });
        },
        async run(seconds) {
          const results = await Promise.all(servers.map((server) => drive(server, seconds)));
          const sum = (field) => items * results.reduce((total, result) => total + result[field], 0);
          return { operations: sum("operations"), rate: sum("rate"), p99: Math.max(...results.map(({ p99 }) => p99)) };
        },
      }));
      const peer = { ...entries.pop(), callers: connections };
      const [first, ...rest] = await takeTurns(redis, [...twins(entries), peer], { byLatency });
      rows.push({ case: label, ...first }, ...rest);
    }
  } finally {
    await Promise.all(sides.flat().map((server) => server.stop()));
    target.close().closeAllConnections();
  }
  printTable(`HTTP, ${condition}; 64 connections unless stated`, rows);
}

export default async function wideHttp() {
  await withRedis((redis) => compare("other inputs", redis, CASES));
  await withRedis((redis) => compare("four copies", redis, [ONCE], 4));
  await withDelayedRedis((redis) => compare("1 ms of network delay", redis, [ONCE, GATEWAY]));
  await withSyncedRedis((redis) => compare("every write synced", redis, [ONCE, GATEWAY]));
}
