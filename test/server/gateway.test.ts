import { createHmac } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { makeCertificate } from "../support/certificates.js";
import { tempFolder } from "../support/cli.js";
import { latch, useRedis } from "../support/guard.js";
import { SOON, serve, startTarget } from "../support/service.js";

const redis = useRedis();
const FORM = { "content-type": "application/x-www-form-urlencoded" };

async function start(settings: object = {}, answer?: Parameters<typeof startTarget>[0]) {
  const target = await startTarget(answer);
  const route = { key: "body.id", unsigned: true, forward: `${target.url}/in`, backoff: "10ms", ...settings };
  const api = await serve(await redis.open(), { routes: { in: route } });
  const send = async (body: object | string, headers = {}, query = "") => {
    const isReady = typeof body === "string" || body instanceof FormData || Buffer.isBuffer(body);
    return (await api.hook(`in${query}`, isReady ? body : JSON.stringify(body), headers)).json();
  };
  const statuses = async (...bodies: (object | string)[]) => {
    const all = [];
    for (const body of bodies) all.push((await send(body)).status);
    return all;
  };
  const depth = async () => (await api.read("routes")).routes[0];
  const settled = () => expect.poll(depth, SOON).toMatchObject({ waiting: 0, inFlight: 0, retrying: 0 });
  return { api, target, route, send, statuses, depth, settled };
}

describe("what counts as a duplicate", () => {
  test("a resend while the workflow still runs is answered at once, and goes no further", async () => {
    const finish = latch();
    const { statuses, target, settled } = await start({}, (response) => finish.opened.then(() => response.end()));
    expect(await statuses({ id: 1 })).toEqual(["accepted"]);
    await target.got(1);
    expect(await statuses({ id: 1 }, { id: 1 })).toEqual(["duplicate", "duplicate"]);
    finish.open();
    await settled();
    expect(target.received).toHaveLength(1);
  });

  test("the same id with other white space or another attempt counter", async () => {
    const { statuses } = await start();
    expect(await statuses('{"id":"a","try":1}', '\uFEFF{ "try": 2,\r\n "id": "\\u0061" }')).toEqual([
      "accepted",
      "duplicate",
    ]);
  });

  test("two delivery ids for one order, keyed on the order", async () => {
    const { send, target, settled } = await start({ sender: "github", key: "body.order.id" });
    for (const id of ["d1", "d2"]) await send({ order: { id: 7 } }, { "x-github-delivery": id });
    await settled();
    expect(target.received).toHaveLength(1);
  });

  test("40 copies at the same moment through two services", async () => {
    const { api, route, target, settled } = await start();
    const copies = [api, await serve(await redis.open(), { routes: { in: route } })];
    const answers = await Promise.all(Array.from({ length: 40 }, (_, n) => copies[n % 2].hook("in", '{"id":1}')));
    expect(answers.map(({ status }) => status)).toEqual(Array(40).fill(200));
    await settled();
    expect(target.received).toHaveLength(1);
  });

  test("not ids that differ only in their last digit", async () => {
    const { statuses } = await start();
    const ids = ["820982911946154508", "820982911946154509", "1700000000.12345678901", "1700000000.12345678902"];
    expect(await statuses(...ids.map((id) => `{"id":${id}}`))).toEqual(Array(4).fill("accepted"));
    expect(await statuses(`{"id":"${ids[0]}"}`)).toEqual(["duplicate"]);
  });

  test("a body with several events, only if all are known", async () => {
    const { statuses, send } = await start({ key: ["body.shop", "body.events[*].id"] });
    const body = (shop: string, ...ids: unknown[]) => ({ shop, events: ids.map((id) => ({ id })) });
    expect(await statuses(body("a", 1, 2), body("a", 2, 1), body("a", 2, 3), body("b", 1))).toEqual([
      "accepted",
      "duplicate",
      "accepted",
      "accepted",
    ]);
    expect(await send(body("a", 4, null))).toMatchObject({
      status: 400,
      detail: "The request has no body.events[*].id.",
    });
    expect(await send(body("a", ...Array(1001).keys()))).toMatchObject({ status: 413 });
  });

  test("equal content under a hash, until keep ends", async () => {
    const { statuses, target } = await start({ key: undefined, hash: "body", keep: "1s" });
    expect(await statuses('{"a":1,"b":2}', '{ "b": 2, "a": 1 }', '{"a":2}', "text", "other text")).toEqual([
      "accepted",
      "duplicate",
      "accepted",
      "accepted",
      "accepted",
    ]);
    await expect.poll(() => statuses('{"a":1,"b":2}'), SOON).toEqual(["accepted"]);
    expect(new Set((await target.got(5)).map(({ headers }) => headers["idempotency-key"])).size).toBe(5);
  });
});

describe("requests as senders really make them", () => {
  test("texts that are not UTF-8 are not merged by a hash", async () => {
    const hashed = (hash: string[]) => start({ key: undefined, hash, keep: "1m" });
    const fields = await hashed(["body.message", "query.from"]);
    const whole = await hashed(["body"]);
    const answers = [
      await fields.send("message=%E4%E0", FORM, "?from=a"),
      await fields.send("message=%ED%E5", FORM, "?from=a"),
      await fields.send("message=a", FORM, "?from=%E4"),
      await fields.send("message=a", FORM, "?from=%E5"),
      await whole.send("%E4=1", FORM),
      await whole.send("%E5=1", FORM),
    ];
    expect(answers.map(({ status }) => status)).toEqual(Array(6).fill("accepted"));
    expect(await fields.send("message=%E4%E0", FORM, "?from=a")).toMatchObject({ status: "duplicate" });
  });

  test("events whose hashed list is empty are refused, not merged", async () => {
    const { send } = await start({ key: undefined, hash: "body.items.*.sku", keep: "1m" });
    for (const id of [1, 2]) expect(JSON.stringify(await send(`{"id":${id},"items":[]}`))).toContain("MISSING_KEY");
  });

  test("a compressed body is read for its id, and forwarded as it came", async () => {
    const { send, target } = await start({ maxBody: "10kb" });
    const json = Buffer.from('{"id":7}');
    expect(await send(gzipSync(json), { "content-encoding": "gzip" })).toMatchObject({ status: "accepted" });
    expect(await target.got(1)).toMatchObject([{ body: gzipSync(json), headers: { "content-encoding": "gzip" } }]);
    const copies = { deflate: deflateSync(json), br: brotliCompressSync(json), GZIP: json, "UTF-8": json };
    for (const [encoding, body] of Object.entries(copies)) {
      expect(await send(body, { "content-encoding": encoding })).toMatchObject({ status: "duplicate" });
    }
    const large = JSON.stringify({ id: 8, text: "x".repeat(20_000) });
    expect(await send(gzipSync(large), { "content-encoding": "gzip" })).toMatchObject({ status: 413 });
    expect(await send(brotliCompressSync(large), { "content-encoding": "br" })).toMatchObject({ status: 413 });
  });

  test("a malformed Content-Type is passed on", async () => {
    const { send, target } = await start({ concurrency: 1 });
    const types = ["", "json", "application/json charset=utf-8", "application/json, application/json", "a/b;;="];
    for (const [id, type] of types.entries()) await send({ id }, { "content-type": type });
    expect((await target.got(types.length)).map(({ headers }) => headers["content-type"])).toEqual(types);
  });

  test("a GET keeps its body, a form needs no Content-Type, and HEAD stores nothing", async () => {
    const { api, target, settled } = await start();
    expect((await fetch(`${api.url}/hooks/in`, { method: "HEAD" })).status).toBe(200);
    const get = request(`${api.url}/hooks/in`, { headers: { "content-length": 4 } }).end("id=7");
    const [response] = await once(get, "response");
    expect(response.resume().statusCode).toBe(200);
    await settled();
    expect(target.received).toMatchObject([{ method: "GET", body: Buffer.from("id=7") }]);
  });
});

describe("key paths", () => {
  const multipart = new FormData();
  multipart.set("payload", '{"order":{"id":7}}');
  multipart.set("file", new Blob(["bytes"]));

  test.each([
    ["Header.X-Event-Id", "", { "x-event-id": "7" }, ""],
    ["query.id", "", {}, "/?id=7"],
    ["body.items.1.id", '{"items":[{"id":6},{"id":7}]}', {}, ""],
    ["body.a\\.b", '{"a.b":7}', { "content-type": "text/plain" }, ""],
    ["body.id", '{"id":7}', FORM, ""],
    ["body.data[id]", "data%5Bid%5D=7&x=1", FORM, ""],
    ["body.payload.order.id", `payload=${encodeURIComponent('{"order":{"id":7}}')}`, FORM, ""],
    ["body.payload.order.id", multipart, {}, ""],
  ])("%s finds its value (%#)", async (key, body, headers, query) => {
    const { api, send } = await start({ key });
    expect(await send(body, headers, query)).toMatchObject({ status: "accepted" });
    expect(await api.lines("audit?key=7")).not.toEqual([]);
  });

  test.each([
    "{}",
    '{"order":{"id":null}}',
    '{"order":{"id":""}}',
    '{"order":{"id":"undefined"}}',
    '{"order":{"id":{}}}',
    "{broken",
    "",
    Buffer.from('{"order":{"id":"é"}}', "latin1"),
  ])("%s is refused by name each time, and is never a duplicate", async (body) => {
    const { send } = await start({ key: "body.order.id" });
    const refusal = { status: 400, code: "MISSING_KEY", detail: expect.stringContaining("body.order.id") };
    expect([await send(body), await send(body)]).toMatchObject([refusal, refusal]);
  });
});

describe("another sender's secret", () => {
  test("as an HMAC", async () => {
    const signature = { in: "header.x-signature", type: "hmac-sha1", prefix: "sha1=" };
    const { send } = await start({ unsigned: undefined, secret: "s", signature });
    const signed = (secret: string) => ({
      "x-signature": `sha1=${createHmac("sha1", secret).update('{"id":1}').digest("hex").toUpperCase()}`,
    });
    expect(await send({ id: 1 }, signed("t"))).toMatchObject({ status: 401 });
    expect(await send({ id: 1 }, signed("s"))).toMatchObject({ status: "accepted" });
  });

  test("as itself in the query", async () => {
    const { send } = await start({ unsigned: undefined, secret: "s", signature: { in: "query.token", type: "plain" } });
    expect(await send({ id: 1 }, {}, "?token=t")).toMatchObject({ status: 401 });
    expect(await send({ id: 1 }, {}, "?token=s")).toMatchObject({ status: "accepted" });
  });
});

describe("forwarding", () => {
  test("a run that outlasts the default wait is not sent again, but becomes a dead letter", async () => {
    const realTimeout = setTimeout;
    const spy = vi.spyOn(globalThis, "setTimeout");
    spy.mockImplementation((then, ms, ...rest) => realTimeout(then, ms === 15 * 60_000 ? 300 : ms, ...rest));
    onTestFinished(() => spy.mockRestore());
    const { api, send, target } = await start({}, () => {});
    await send({ id: 1 });
    await expect.poll(() => api.read("queues"), SOON).toMatchObject({ queues: [{ dead: 1, retrying: 0 }] });
    expect(target.received).toHaveLength(1);
  });

  test("keeps the method, bytes, query and headers", async () => {
    const target = await startTarget();
    const { api } = await start({ key: "query.id", forward: `${target.url}/in?own=1`, headers: { "X-Key": "ours" } });
    const body = Buffer.from(Array.from({ length: 1_000_000 }, (_, n) => n * 7));
    const headers = {
      "content-type": "application/octet-stream",
      "x-name": "Zoë",
      "x-key": "theirs",
      "onceguard-attempt": "9",
    };
    await fetch(`${api.url}/hooks/in?id=a%2Fb&x=1+2&x`, { method: "DELETE", body, headers });
    const [request] = await target.got(1);
    expect(request.body.equals(body)).toBe(true);
    expect({ ...request, body: undefined }).toMatchObject({
      method: "DELETE",
      url: "/in?own=1&id=a%2Fb&x=1+2&x",
      headers: { ...headers, "x-key": "ours", "onceguard-attempt": "1", host: new URL(target.url).host },
    });
    await fetch(`${api.url}/hooks/in?id=2`);
    expect((await target.got(2))[1]).toMatchObject({ method: "GET", url: "/in?own=1&id=2" });
  });

  test("a login in the target's address wins over the sender's Authorization", async () => {
    const target = await startTarget();
    const { send } = await start({ forward: target.url.replace("//", "//n8n:p%40ss@") });
    await send({ id: 1 }, { authorization: "Bearer theirs" });
    expect((await target.got(1))[0].headers.authorization).toBe(`Basic ${btoa("n8n:p@ss")}`);
  });

  test("retries a failure, a hang, a hang-up and a redirect under one Idempotency-Key", async () => {
    const elsewhere = await startTarget();
    const { send, target, settled } = await start({ timeout: "500ms" }, (response, _, count) => {
      if (count === 1) response.writeHead(500).end();
      if (count === 3) response.destroy();
      if (count === 4) response.writeHead(307, { location: elsewhere.url }).end();
      if (count >= 5) response.writeHead(204).end();
    });
    await send({ id: 1 });
    const attempts = (await target.got(5)).map(({ headers }) => headers);
    await settled();
    expect(attempts.map((headers) => headers["onceguard-attempt"])).toEqual(["1", "2", "3", "4", "5"]);
    expect(new Set(attempts.map((headers) => headers["idempotency-key"])).size).toBe(1);
    expect(elsewhere.received).toEqual([]);
  });

  test.each([
    ["seconds", () => "1"],
    ["a date", () => new Date(Date.now() + 2000).toUTCString()],
  ])("honours Retry-After as %s", async (_, header) => {
    const { send, target } = await start({}, (response, __, count) =>
      response.writeHead(count === 1 ? 429 : 200, { "retry-after": header() }).end(),
    );
    await send({ id: 1 });
    const [first, second] = await target.got(2);
    expect(second.at - first.at).toBeGreaterThan(900);
  });

  test("checks an https target's certificate", async () => {
    const { cert, key } = makeCertificate(tempFolder(), "localhost");
    const server = createServer({ cert, key }, (_, response) => response.end()).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const { api, send } = await start({
      forward: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
      maxAttempts: 1,
    });
    await send({ id: 1 });
    await expect
      .poll(() => api.read("dead-letters?kind=route&name=in"), SOON)
      .toMatchObject({ letters: [{ error: expect.stringContaining("SELF_SIGNED") }] });
  });

  test("has no more under way than its concurrency", async () => {
    const finish = latch();
    const { statuses, target, depth } = await start({ concurrency: 3 }, (response) =>
      finish.opened.then(() => response.end()),
    );
    await statuses(...Array.from({ length: 10 }, (_, id) => ({ id })));
    await target.got(3);
    await depth();
    expect(target.received).toHaveLength(3);
    finish.open();
    await target.got(10);
  });

  test("in order holds up the key that fails, and no other", async () => {
    let isBroken = true;
    const delivered: string[] = [];
    const { statuses, settled } = await start({ order: "body.user" }, (response, { body }) => {
      const { id } = JSON.parse(String(body));
      const fails = id === "a1" && isBroken;
      if (!fails) delivered.push(id);
      response.writeHead(fails ? 500 : 200).end();
    });
    await statuses(...["a1", "a2", "b1", "a3", "b2"].map((id) => ({ id, user: id[0] })), { id: "none" });
    await expect.poll(() => delivered.toSorted(), SOON).toEqual(["b1", "b2", "none"]);
    isBroken = false;
    await settled();
    expect(delivered.slice(3)).toEqual(["a1", "a2", "a3"]);
  });

  test("ends in dead letters that hide secrets, and can be replayed or discarded", async () => {
    let status = 500;
    const settings = {
      unsigned: undefined,
      secret: "hunter2",
      signature: { in: "header.x-event-id", type: "plain" },
      maxAttempts: 2,
    };
    const { api, send, target, depth, settled } = await start(settings, (response) =>
      response.writeHead(status).end("hunter2"),
    );
    for (const id of [1, 2])
      await send(
        { id },
        { "x-event-id": "hunter2", authorization: "hunter2", "x-odd": "hunter2" },
        "?k=hunter2&hunter2",
      );
    await expect.poll(depth, SOON).toMatchObject({ dead: 2 });

    const { letters } = await api.read("dead-letters?kind=route&name=in");
    const [first, second] = letters.toSorted((a, b) => a.eventId - b.eventId);
    expect(first).toMatchObject({
      attempts: 2,
      error: "The target answered 500 Internal Server Error.",
      request: { body: '{"id":1}' },
    });
    const metrics = await (await api.request("/metrics")).text();
    expect(metrics).toContain('onceguard_route_deliveries{route="in",state="dead"} 2');
    expect(
      JSON.stringify([letters, api.logs, await api.lines("audit"), await api.read("routes"), metrics]),
    ).not.toContain("hunter2");

    status = 200;
    const queue = { kind: "route", name: "in", who: "operator" };
    expect(await api.call("dead-letters/discard", { ...queue, ids: [second.id] })).toEqual({ count: 1 });
    expect(await api.call("dead-letters/requeue", { ...queue, ids: "all" })).toEqual({ count: 1 });
    const replayed = (await target.got(5))[4];
    await settled();
    const original = target.received.find(({ body }) => body.equals(replayed.body));
    expect(replayed.headers).toMatchObject({
      "x-event-id": "hunter2",
      "idempotency-key": original?.headers["idempotency-key"],
    });
    expect((await api.lines("audit")).filter(({ who }) => who === "operator")).toHaveLength(2);
    expect((await api.read("queues")).queues).toMatchObject([{ kind: "route", name: "in", dead: 0 }]);
  });
});

describe("refusals", () => {
  test("a full backlog is 503, yet duplicates still get 200", async () => {
    const { statuses, api } = await start({ maxBacklog: 2 }, () => {});
    expect(await statuses({ id: 1 }, { id: 2 }, { id: 3 }, { id: 1 })).toEqual([
      "accepted",
      "accepted",
      503,
      "duplicate",
    ]);
    expect(await (await api.request("/metrics")).text()).toContain(
      'received_total{route="in",outcome="backlog_full"} 1',
    );
  });

  test("a body that is too large or too deep is 413, and an unknown route 404", async () => {
    const { statuses, api } = await start({ maxBody: "1kb" });
    expect(await statuses({ id: 1, text: "x".repeat(1024) }, `{"id":1,"a":${"[".repeat(99)}`, { id: 1 })).toEqual([
      413,
      413,
      "accepted",
    ]);
    expect((await api.hook("other", "{}")).status).toBe(404);
  });

  test("without Redis it is 503, and the sender's retry arrives once", async () => {
    const target = await startTarget();
    const { guard, proxy } = await redis.openThroughProxy({ timeout: "300ms" });
    const api = await serve(guard, { routes: { in: { key: "body.id", unsigned: true, forward: target.url } } });
    proxy.refuse();
    const refused = await api.hook("in", '{"id":1}');
    expect([refused.status, refused.headers.has("retry-after")]).toEqual([503, true]);
    expect(await refused.text()).not.toContain(String(proxy.port));
    proxy.refuse(false);
    await expect.poll(async () => (await api.hook("in", '{"id":1}')).status, SOON).toBe(200);
    expect(await target.got(1)).toHaveLength(1);
  });
});
