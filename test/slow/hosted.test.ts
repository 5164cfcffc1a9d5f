// Stand-ins for hosted servers: TLS only, a password, a StackExchange.Redis string, and nodes that name each other by
// IP address while their certificate has only the host name.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { type ConnectOptions, connect } from "../../src/index.js";
import { makeCertificate } from "../support/certificates.js";
import { runCli } from "../support/cli.js";
import { startCluster } from "../support/cluster.js";
import { startProxy } from "../support/proxy.js";
import { startRedis } from "../support/redis.js";
import { startSentinel } from "../support/sentinel.js";
import { configFile, SOON, serveCli } from "../support/service.js";
import { tourCommandLine, tourLibrary, tourService } from "../support/tour.js";

const dir = mkdtempSync(join(tmpdir(), "onceguard-tls-"));
const certificate = makeCertificate(dir, "localhost");
afterAll(() => rmSync(dir, { recursive: true }));

const password = "q8+Zx/Tt0aKEY=";
const args = ["--requirepass", password, "--masterauth", password, "--rename-command", "CONFIG", ""];
const addressOf = (port: number) => `localhost:${port},password=${password},ssl=True,abortConnect=False`;

async function open(address: string, options: ConnectOptions = { tlsCa: certificate.cert }) {
  const guard = await connect(address, { timeout: "20s", onWarning() {}, ...options });
  onTestFinished(() => guard.close({ wait: "1s" }));
  return guard;
}

async function tourEveryDoor(address: string) {
  const guard = await open(address);
  await tourLibrary(guard, "before");
  await tourCommandLine(address, guard, { ONCEGUARD_TLS_CA: certificate.certFile });
  await tourService(guard);
  const config = configFile({ redis: `\${CACHE}` });
  const service = await serveCli(["--config", config, "--tls-ca", certificate.certFile], { CACHE: address });
  expect(await service.call("once/claim", { key: "http" })).toMatchObject({ status: "duplicate", value: 7 });
  expect(JSON.stringify([service.output, await service.read("doctor")])).not.toContain(password);
  return guard;
}

test("one server", async () => {
  const redis = await startRedis(args, certificate);
  onTestFinished(redis.stop);
  await tourEveryDoor(addressOf(redis.port));
  const { stderr } = await runCli(["doctor", "--redis", addressOf(redis.port)]);
  expect(stderr).toMatch("not trusted. Give its authority as --tls-ca.");
  expect(stderr).not.toContain(password);
});

test("Sentinel, across a failover", async () => {
  const group = await startSentinel({ password, sentinelPassword: password, certificate });
  onTestFinished(group.stop);
  const guard = await tourEveryDoor(`${addressOf(group.sentinels[0].port)},serviceName=${group.service}`);
  await group.failOver();
  // Until the guard hears of the change, a plain push could go to the old primary and be refused.
  await group.nodes[0].kill();
  await expect.poll(() => guard.ping(), SOON).toBeUndefined();
  await tourLibrary(guard, "after");
  expect(await guard.once(["before", 0], () => "again")).toMatchObject({ status: "duplicate" });
});

test("Cluster, across a failover", async () => {
  const cluster = await startCluster({ replicas: 1, args, certificate });
  onTestFinished(cluster.stop);
  const guard = await tourEveryDoor(addressOf(cluster.nodes[0].port));
  await cluster.failOver(await cluster.primaryOf("jobs-after"));
  await tourLibrary(guard, "after");
  expect(await guard.once(["before", 0], () => "again")).toMatchObject({ status: "duplicate" });
});

// As Redis Enterprise does: it calls itself one server, yet refuses a script whose keys lie in several slots.
test("shards behind a proxy", async () => {
  const cluster = await startCluster({ primaries: 1 });
  onTestFinished(cluster.stop);
  const proxy = await startProxy(cluster.nodes[0].port, (reply) =>
    Buffer.from(reply.toString("latin1").replace("mode\r\n$7\r\ncluster", "mode\r\n$10\r\nstandalone"), "latin1"),
  );
  onTestFinished(proxy.stop);

  await expect((await open(proxy.url, {})).list("jobs").depth()).rejects.toThrow(/Add the option sharded=true/);
  await tourLibrary(await open(`${proxy.url}?sharded=true`, {}), "sharded");
});
