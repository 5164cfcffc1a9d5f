import { chmodSync, readFileSync, statSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { runCli, tempFolder } from "../support/cli.js";
import { latch, useRedis } from "../support/guard.js";
import { clientOf, configFile, SOON, serve, serveCli, startTarget, TOKEN } from "../support/service.js";

const redis = useRedis();
const start = async (settings = {}) => serve(await redis.open(), settings);

describe("the token", () => {
  test("is needed by everything but the hooks and the health checks", async () => {
    const api = await start();
    const { paths } = await (await api.request("/openapi.json")).json();
    const all = Object.entries<object>({ ...paths, "/openapi.json": { get: {} } });
    const open: string[] = [];
    for (const [path, methods] of all) {
      const method = Object.keys(methods)[0].toUpperCase();
      for (const authorization of ["", `Bearer ${TOKEN}x`, `Bearer ${TOKEN.toUpperCase()}`, `Basic ${TOKEN}`]) {
        const response = await api.request(path, { method, headers: { authorization } });
        await response.text();
        if (response.status !== 401) open.push(path);
      }
    }
    expect([...new Set(open)]).toEqual(["/healthz", "/readyz"]);
    expect((await api.request("/v1/info", { headers: { authorization: `bearer ${TOKEN}` } })).status).toBe(200);
    expect(api.logs.join("")).not.toContain(TOKEN);
  });

  test("is made at first start, kept for its owner alone, and shared by copies", async () => {
    const env = { ONCEGUARD_HOME: tempFolder(), ONCEGUARD_TOKEN: "", ONCEGUARD_REDIS_URL: redis.server.url };
    const copies = await Promise.all([serveCli([], env), serveCli([], env)]);
    const file = join(env.ONCEGUARD_HOME, "token");
    const token = readFileSync(file, "utf8").trim();
    expect(statSync(file).mode & 0o777).toBe(0o600);
    for (const { url, output } of copies) {
      expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
      expect(await clientOf(url, token).read("info")).toMatchObject({ namespace: "default" });
      expect(output.stderr).toContain(file);
      expect(output.stdout + output.stderr).not.toContain(token);
    }
    chmodSync(file, 0o644);
    expect(await runCli(["serve", "--port", "0"], { env })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("chmod 600"),
    });
  });

  test("must not be short", async () => {
    const { status, stderr } = await runCli(["serve", "--port", "0"], { env: { ONCEGUARD_TOKEN: "hunter2" } });
    expect([status, stderr.includes("16 or more"), stderr.includes("hunter2")]).toEqual([2, true, false]);
  });
});

describe("limits", () => {
  test.each([
    ["body", JSON.stringify({ key: "k", fingerprint: "x".repeat(70_000) }), "The limit is 65536 bytes"],
    ["nesting", `{"key":"k","fingerprint":${"[".repeat(20_000)}`, "nested more than 64"],
    ["bulk length", JSON.stringify(Array(1001).fill({ key: "k" })), "1001 items; the limit is 1000"],
    ["key length", JSON.stringify({ key: "k".repeat(3000) }), "the limit is 2048"],
  ])("on %s", async (_, body, detail) => {
    const api = await start({ server: { maxBody: "64kb" } });
    expect(await api.call("once/claim", body)).toMatchObject({
      status: 413,
      code: "LIMIT_EXCEEDED",
      detail: expect.stringContaining(detail),
    });
    expect(await api.call("once/inspect", { key: "k" })).toEqual({ status: "free" });
  });

  test.each([
    ["nothing", "", 408],
    ["half its headers", "POST /v1/once/claim HTTP/1.1\r\nHost: a\r\n", 408],
    [
      "half its body",
      `POST /v1/once/claim HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer ${TOKEN}\r\nContent-Length: 9\r\n\r\n{`,
      408,
    ],
    ["huge headers", `GET /healthz HTTP/1.1\r\nHost: a\r\nX: ${"x".repeat(40_000)}\r\n\r\n`, 431],
    ["no HTTP", "hello\r\n\r\n", 400],
  ])("a client that sends %s is told so and cut off", async (_, sent, status) => {
    const { url } = await start({ server: { requestTimeout: "200ms" } });
    const socket = connect(Number(new URL(url).port), "127.0.0.1");
    socket.write(sent);
    const [head, body] = (await text(socket)).split("\r\n\r\n");
    expect(head).toContain("application/problem+json");
    expect(JSON.parse(body)).toMatchObject({ status });
  });

  test("a body is JSON whatever it is labelled, also with a byte order mark, but must be UTF-8", async () => {
    const api = await start();
    const send = async (body: Buffer, type: string) =>
      (await api.request("/v1/once/inspect", { method: "POST", body, headers: { "content-type": type } })).json();
    expect(await send(Buffer.from('\uFEFF{"key":"é"}\r\n'), "application/x-www-form-urlencoded")).toEqual({
      status: "free",
    });
    expect(await send(Buffer.from('{"key":"é"}', "latin1"), "application/json")).toMatchObject({ status: 400 });
    expect(await api.read("nothing")).toMatchObject({ status: 404, code: "NOT_FOUND" });
    expect(await api.read("once/claim?key=k")).toMatchObject({ status: 405, detail: "Send this as POST." });
    expect(await api.read("%zz")).toMatchObject({ code: expect.any(String) });
  });
});

test("without Redis, calls and /readyz give 503 while /healthz and /metrics go on", async () => {
  const { guard, proxy } = await redis.openThroughProxy({ timeout: "300ms" });
  const api = await serve(guard);
  const statusOf = async (path: string) => (await api.request(path)).status;
  expect(await statusOf("/readyz")).toBe(200);
  proxy.refuse();
  const response = await api.post("/v1/once/claim", { key: "k" });
  expect([response.status, response.headers.get("retry-after")]).toEqual([503, "5"]);
  expect([await statusOf("/readyz"), await statusOf("/v1/leases"), await statusOf("/healthz")]).toEqual([
    503, 503, 200,
  ]);
  expect(await (await api.request("/metrics")).text()).toContain("onceguard_redis_up 0");
  proxy.refuse(false);
  await expect.poll(() => statusOf("/readyz"), SOON).toBe(200);
});

test("metrics count outcomes, and carry nothing that a caller wrote", async () => {
  const api = await start();
  await api.call("once/claim", [{ key: "private" }, { key: "private" }]);
  await api.request("/private");
  const metrics = await (await api.request("/metrics")).text();
  expect(metrics).toContain('onceguard_api_outcomes_total{path="/v1/once/claim",outcome="running"} 1');
  expect(metrics).toContain('onceguard_http_request_duration_seconds_count{path="/v1/once/claim",status="200"} 1');
  expect(metrics).not.toContain("private");
});

test("OpenAPI describes each call once, and every reference resolves", async () => {
  const document = await (await (await start()).request("/openapi.json")).json();
  const claim = document.paths["/v1/once/claim"].post;
  const [single, bulk] = claim.requestBody.content["application/json"].schema.anyOf;
  expect(single).toMatchObject({ required: ["key"], additionalProperties: false });
  expect(single.properties.lease.anyOf).toMatchObject([{ type: "string" }, { type: "null" }]);
  expect(bulk).toMatchObject({ type: "array", maxItems: 1000 });
  expect(Object.keys(claim.responses.default.content)).toEqual(["application/problem+json"]);
  const ids = JSON.stringify(document).match(/"operationId":"\w+"/g) as string[];
  expect(new Set(ids).size).toBe(ids.length);
  for (const [, name] of JSON.stringify(document).matchAll(/"\$ref":"#\/components\/schemas\/(\w+)"/g)) {
    expect(document.components.schemas).toHaveProperty(name);
  }
});

describe("the command", () => {
  test("on SIGTERM ends waits and streams, finishes a delivery under way, and logs JSON", async () => {
    const finish = latch();
    const target = await startTarget((response) => finish.opened.then(() => response.end()));
    const routes = { orders: { key: "body.id", unsigned: true, forward: target.url } };
    const api = await serveCli([
      "--config",
      configFile({ redis: redis.server.url, namespace: redis.namespace(), routes }),
    ]);
    await api.hook("orders", '{"id":1}');
    await target.got(1);
    await api.call("lock/claim", { key: "k" });
    const waiting = api.call("lock/claim", { key: "k", wait: "1h" });
    await expect.poll(() => api.call("lock/inspect", { key: "k" }), SOON).toMatchObject({ waiting: 1 });
    const live = await api.listen("audit/live");

    api.child.kill("SIGTERM");
    expect(await waiting).toMatchObject({ status: 503, code: "CLOSED" });
    await live.ended;
    expect(api.child.exitCode).toBeNull();
    finish.open();
    const { status, stdout } = await api.done;
    expect(status).toBe(0);
    expect(
      stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).msg),
    ).toEqual(["Listening.", "Draining.", "Stopped."]);
    expect(await (await start({ routes })).read("routes")).toMatchObject({
      routes: [{ waiting: 0, inFlight: 0, retrying: 0 }],
    });
  });

  test("names a port that is taken", async () => {
    const { port } = new URL((await startTarget()).url);
    const env = { ONCEGUARD_TOKEN: TOKEN, ONCEGUARD_REDIS_URL: redis.server.url };
    expect(await runCli(["serve", "--port", port], { env })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("another program has it"),
    });
  });

  test("reports a mistake with its line before it connects, and --check connects to nothing", async () => {
    const env = { ONCEGUARD_REDIS_URL: redis.server.url };
    const connections = async () => /total_connections_received:(\d+)/.exec(await redis.server.client.info())?.[1];
    const before = await connections();
    const file = configFile("routes:\n  a:\n    sender: strype\n");
    expect(await runCli(["serve", "--config", file], { env })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(`${file}:3:`),
    });
    expect(await runCli(["serve", "--check", "--config", configFile("routes:\n")], { env })).toMatchObject({
      status: 0,
    });
    expect(await connections()).toBe(before);
  });
});
