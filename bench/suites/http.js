import { builds } from "../harness/builds.js";
import { withRedis } from "../harness/redis.js";
import { printTable } from "../harness/report.js";
import { isChosen } from "../harness/settings.js";
import { startPeer, startService, TOKEN, takeTurns, twins, wrk } from "../harness/wrk.js";

const BULK = 100;
let turns = 0;

/** Every key is new. */
const claims = (items) => `
  local headers = { ["Content-Type"] = "application/json", Authorization = "Bearer ${TOKEN}" }
  local count, list = 1e9, {}
  function request()
    for item = 1, ${items} do
      count = count + 1
      list[item] = '{"key":"${++turns}-' .. count .. '"}'
    end
    local body = ${items === 1 ? "list[1]" : '"[" .. table.concat(list, ",") .. "]"'}
    return wrk.format("POST", "/v1/once/claim", headers, body)
  end`;

export default () =>
  withRedis(async (redis) => {
    const services = await Promise.all(builds.map((build) => startService({ redis: redis.url }, build)));
    const peer = await startPeer("fastify + @node-idempotency/core", redis.url);
    const bare = await startPeer("fastify with no Redis");
    const granted = (server) => server.metric('onceguard_api_outcomes_total{path="/v1/once/claim",outcome="claimed"}');

    const entry = (server, label, items) => ({
      label,
      servers: [server],
      prepare: () => redis.client.flushall(),
      async run(seconds) {
        const before = await granted(server);
        const { operations, rate, p99 } = await wrk(server.url, claims(items), { seconds });
        if (server.build && (await granted(server)) - before < operations * items)
          throw new Error("A claim was refused.");
        return { operations: operations * items, rate: rate * items, p99 };
      },
    });
    const ofBuilds = (calls, items) => services.map((server) => entry(server, `${server.name}, ${calls}`, items));
    const base = { ...entry(peer, peer.name, 1), callers: 64 };
    const entries = [
      twins(ofBuilds("single calls", 1), 1.3),
      twins(ofBuilds(`bulk calls of ${BULK}`, BULK), 5),
      [entry(bare, bare.name, 1)],
    ]
      .filter(([{ label }]) => isChosen(`http ${label}`))
      .flat();
    try {
      if (entries.length > 0)
        printTable("HTTP claims of new keys, 64 connections", await takeTurns(redis, [...entries, base]));
    } finally {
      await Promise.all([...services, peer, bare].map((server) => server.stop()));
    }
  });
