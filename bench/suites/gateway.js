import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { bodyOf, SENDERS } from "../contenders/gateway.js";
import { builds } from "../harness/builds.js";
import { withRedis } from "../harness/redis.js";
import { printTable } from "../harness/report.js";
import { isChosen } from "../harness/settings.js";
import { SECRET, startPeer, startService, takeTurns, twins, wrk } from "../harness/wrk.js";

const BACKLOG = 1_000_000;

/** Runs `use` with the service of each build in front of a workflow that takes `target.delay` ms for each event. */
function withGateway(chosen, use) {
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
    const services = await Promise.all(chosen.map((build) => startService({ redis: redis.url, routes }, build)));
    try {
      await use({ redis, services, target });
    } finally {
      await Promise.all(services.map((service) => service.stop()));
      server.close().closeAllConnections();
    }
  });
}

async function accepting(sender, { redis, services }) {
  const bare = await startPeer("fastify with no Redis");
  const load = () => SENDERS[sender](bodyOf(2048));
  const accepted = (service) => service.metric(`onceguard_route_received_total{route="${sender}",outcome="accepted"}`);
  const base = { label: bare.name, servers: [bare], run: () => wrk(bare.url, load()) };
  async function run(service) {
    const before = await accepted(service);
    const result = await wrk(service.url, load());
    if ((await accepted(service)) - before < result.operations) throw new Error("An event was taken for a duplicate.");
    return result;
  }
  const entries = services.map((service) => ({ label: service.name, servers: [service], run: () => run(service) }));
  try {
    const rows = await takeTurns(redis, [...twins(entries, 0.5), base]);
    printTable(`Gateway: new signed 2 kB ${sender} events, 64 connections, a workflow that takes 1 s`, rows);
  } finally {
    await bare.stop();
  }
}

async function backlog({ services: [service], redis, target }) {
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
  printTable(`Gateway: memory with a growing backlog of 256-byte events, ${service.name}`, rows);
}

export default async () => {
  for (const sender of Object.keys(SENDERS)) {
    if (isChosen(`gateway ${sender}`)) await withGateway(builds, (parts) => accepting(sender, parts));
  }
  if (isChosen("gateway backlog")) for (const build of builds) await withGateway([build], backlog);
};
