import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { bodyOf, SENDERS } from "../contenders/gateway.js";
import { withRedis } from "../harness/redis.js";
import { printTable } from "../harness/report.js";
import { isChosen } from "../harness/settings.js";
import { SECRET, startPeer, startService, takeTurns, wrk } from "../harness/wrk.js";

const BACKLOG = 1_000_000;

/** Runs `use` with the service in front of a workflow that takes `target.delay` ms for each event. */
function withGateway(use) {
  return withRedis(async (redis) => {
    const target = { delay: 1000, received: 0 };
    const server = createServer((request, response) => {
      target.received++;
      request
        .resume()
        .on("end", () => (target.delay ? setTimeout(() => response.end(), target.delay) : response.end()));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const route = { secret: SECRET, forward: `http://127.0.0.1:${server.address().port}`, maxBacklog: 10 * BACKLOG };
    const routes = { github: { sender: "github", ...route }, stripe: { sender: "stripe", ...route } };
    const service = await startService({ redis: redis.url, routes });
    try {
      await use({ redis, service, target });
    } finally {
      await service.stop();
      server.close().closeAllConnections();
    }
  });
}

async function accepting(sender, { redis, service }) {
  const bare = await startPeer("fastify with no Redis");
  const load = () => SENDERS[sender](bodyOf(2048));
  const accepted = () => service.metric(`onceguard_route_received_total{route="${sender}",outcome="accepted"}`);
  const base = { label: bare.name, servers: [bare], run: () => wrk(bare.url, load()) };
  async function run() {
    const before = await accepted();
    const result = await wrk(service.url, load());
    if ((await accepted()) - before < result.operations) throw new Error("An event was taken for a duplicate.");
    return result;
  }
  try {
    const rows = await takeTurns(redis, [{ label: "onceguard", servers: [service], target: 0.5, run }, base]);
    printTable(`Gateway: new signed 2 kB ${sender} events, 64 connections, a workflow that takes 1 s`, rows);
  } finally {
    await bare.stop();
  }
}

async function backlog({ service, redis, target }) {
  const megabytes = (bytes) => Math.round(bytes / 1024 / 1024);
  const waiting = () => service.metric('onceguard_route_deliveries{route="github",state="waiting"}');
  const rows = [];
  const note = async (doing, rate) =>
    rows.push({
      while: doing,
      backlog: (await waiting()).toLocaleString("en"),
      "per second": Math.round(rate).toLocaleString("en"),
      "service MB": megabytes(await service.metric("process_resident_memory_bytes")),
      "Redis MB": megabytes(await redis.info("used_memory")),
    });
  for (let mark = BACKLOG / 10, turn = 0; mark <= BACKLOG && turn < 300; turn++) {
    const { rate } = await wrk(service.url, SENDERS.github(bodyOf(256)), { seconds: 1 });
    if ((await waiting()) < mark) continue;
    await note("accepting", rate);
    mark += 0.3 * BACKLOG;
  }
  target.delay = 0;
  await sleep(2000);
  const before = target.received;
  await sleep(3000);
  await note("forwarding", (target.received - before) / 3);
  printTable("Gateway: memory with a growing backlog of 256-byte events", rows);
}

export default async () => {
  for (const sender of Object.keys(SENDERS)) {
    if (isChosen(`gateway ${sender}`)) await withGateway((parts) => accepting(sender, parts));
  }
  if (isChosen("gateway backlog")) await withGateway(backlog);
};
