import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Connection, type ConnectionOptions } from "../../src/core/redis/connection.js";
import { makeCertificate } from "../support/certificates.js";
import { startProxy } from "../support/proxy.js";
import { freePort, startRedis, type TestRedis } from "../support/redis.js";

const dir = mkdtempSync(join(tmpdir(), "onceguard-tls-"));
const server = makeCertificate(dir, "localhost");
const client = makeCertificate(dir, "client");
const socket = join(dir, "redis.sock");
let redis: TestRedis;
let tlsPort: number;

beforeAll(async () => {
  tlsPort = await freePort();
  redis = await startRedis([
    ...["--unixsocket", socket, "--requirepass", "SECRET", "--tls-port", String(tlsPort), "--tls-auth-clients", "no"],
    ...["--tls-cert-file", server.certFile, "--tls-key-file", server.keyFile, "--tls-ca-cert-file", client.certFile],
  ]);
});
afterAll(async () => {
  await redis.stop();
  rmSync(dir, { recursive: true });
});

async function open(address: string, options?: ConnectionOptions) {
  const connection = await Connection.open(address, options);
  onTestFinished(() => connection.close());
  return connection;
}

async function expectRefusal(address: string, code: string, reason: RegExp, options?: ConnectionOptions) {
  const error = await open(address, options).catch((thrown) => thrown);
  expect(error).toMatchObject({ code, message: expect.stringMatching(reason), outcomeUnknown: false });
  expect(inspect(error, { showHidden: true, depth: 9 })).not.toContain("SECRET");
}

test("connects by URL, StackExchange.Redis string and Unix socket, to the database named", async () => {
  await (await open(`redis://:SECRET@127.0.0.1:${redis.port}/3`)).call("SET", ["where", "three"]);
  for (const address of [
    `127.0.0.1:${redis.port},password=SECRET,defaultDatabase=3,abortConnect=False`,
    `!${socket},user=default,password=SECRET,defaultDatabase=3`,
    `unix://:SECRET@${socket}?db=3`,
  ]) {
    expect(await (await open(address)).call("GET", ["where"])).toBe("three");
  }
});

test("the address sets the client's name, time-out and channel prefix, and a connection shows no password", async () => {
  const connection = await open(`!${socket},password=SECRET,name=billing,syncTimeout=1234,channelPrefix=app:`);
  expect(await connection.call("CLIENT", ["GETNAME"])).toBe("billing");
  expect(connection).toMatchObject({ timeout: 1234, channelPrefix: "app:" });
  expect(inspect(connection, { showHidden: true, depth: 9 })).not.toContain("SECRET");
});

test("a user with a single command can connect and use it", async () => {
  await redis.client.acl("SETUSER", "producer", "on", ">pw", "~jobs", "+lpush");
  const connection = await open(`redis://producer:pw@127.0.0.1:${redis.port}?name=x`);
  expect(await connection.call("LPUSH", ["jobs", "a"])).toBe(1);
  await expect(connection.call("LPUSH", ["other", "a"])).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
});

test("each wrong address fails at once with its own message", async () => {
  const plain = `127.0.0.1:${redis.port}`;
  await expectRefusal(`redis://:SECRET@127.0.0.1:${await freePort()}`, "REDIS_UNAVAILABLE", /refused/);
  await expectRefusal(`unix://${dir}/missing.sock`, "REDIS_UNAVAILABLE", /no such socket/);
  await expectRefusal(`redis://:SECRET2@${plain}`, "AUTH_FAILED", /rejected the user name or password/);
  await expectRefusal(`redis://${plain}`, "AUTH_FAILED", /needs a password/);
  await expectRefusal(`redis://:SECRET@${plain}/99`, "INVALID_ADDRESS", /no database 99/);
  await expectRefusal(`${plain},password=SECRET,serviceName=x`, "INVALID_ADDRESS", /not a Sentinel/);
  await expectRefusal(`redis://:SECRET@127.0.0.1:${tlsPort}`, "REDIS_UNAVAILABLE", /expects TLS/);
  await expectRefusal(`rediss://:SECRET@localhost:${tlsPort}`, "TLS_FAILED", /not trusted/);
  await expectRefusal(`rediss://:SECRET@127.0.0.1:${tlsPort}`, "TLS_FAILED", /another name/, { tlsCa: server.cert });
  await expect(open(`rediss://${plain}`, { connectTimeout: "500ms" })).rejects.toThrow(/speaks? TLS/);
});

test("a server that accepts and says nothing fails at the connect time-out", async () => {
  const proxy = await startProxy(redis.port);
  onTestFinished(() => proxy.stop());
  proxy.silence();
  await expectRefusal(proxy.url, "REDIS_UNAVAILABLE", /no answer within 200ms/, { connectTimeout: "200ms" });
});

test("connectRetry rides out a server that is still starting", async () => {
  const proxy = await startProxy(redis.port);
  onTestFinished(() => proxy.stop());
  proxy.loseNext("request", "AUTH");
  await (await open(`127.0.0.1:${proxy.port},password=SECRET,connectRetry=1`)).ping();
});

test("TLS works with a given authority, another name, or verification turned off", async () => {
  await (await open(`rediss://:SECRET@localhost:${tlsPort}`, { tlsCa: Buffer.from(server.cert) })).ping();
  const byIp = `127.0.0.1:${tlsPort},password=SECRET,ssl=true`;
  await (await open(`${byIp},sslHost=localhost,sslProtocols=Tls12`, { tlsCa: server.cert })).ping();
  await (await open(byIp, { tlsSkipVerify: true })).ping();
  await (await open(`${byIp},tlsSkipVerify=true`)).ping();
});

test("a server that wants a client certificate gets one", async () => {
  await redis.client.config("SET", "tls-auth-clients", "yes");
  onTestFinished(async () => void (await redis.client.config("SET", "tls-auth-clients", "no")));
  const address = `rediss://:SECRET@localhost:${tlsPort}`;
  await expect(open(address, { tlsCa: server.cert })).rejects.toThrow(/client certificate/);
  await (await open(address, { tlsCa: server.cert, tlsCert: client.cert, tlsKey: client.key })).ping();
});

test("unusable options are refused before connecting", async () => {
  await expectRefusal(redis.url, "INVALID_ARGUMENT", /no option "timeOut"/, { timeOut: "1s" } as ConnectionOptions);
  await expectRefusal(redis.url, "INVALID_ARGUMENT", /does not use TLS/, { tlsCa: server.cert });
  await expectRefusal("rediss://localhost:1", "INVALID_ARGUMENT", /not its path/, { tlsCa: server.certFile });
  await expectRefusal("rediss://localhost:1", "INVALID_ARGUMENT", /cannot be read/, {
    tlsCa: server.cert.slice(0, 99),
  });
});

test("of several endpoints the primary is used, and followed when the roles change", async () => {
  const first = await startRedis();
  const second = await startRedis(["--replicaof", "127.0.0.1", String(first.port)]);
  onTestFinished(async () => void (await Promise.all([first.stop(), second.stop()])));
  const connection = await open([await freePort(), second.port, first.port].map((port) => `127.0.0.1:${port}`).join());
  expect(await connection.info()).toMatchObject([{ tcp_port: String(first.port) }]);

  await second.client.replicaof("NO", "ONE");
  await first.client.replicaof("127.0.0.1", second.port);
  await expect(connection.call("SET", ["k", "v"])).rejects.toMatchObject({ code: "REDIS_UNAVAILABLE" });
  await connection.call("SET", ["k", "v"]);
  expect(await second.client.get("k")).toBe("v");
});
