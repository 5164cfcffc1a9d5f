// The limit on all request bodies together.
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import type { Guard } from "../../src/index.js";
import { useRedis } from "../support/guard.js";
import { soon } from "../support/queue.js";
import { serve, startTarget, TOKEN } from "../support/service.js";

const redis = useRedis();
const KB = 1024;
const LIMIT = 4096 * KB;
const SECRET = "a-secret-for-tests";

async function start(server: object = {}, guard?: Guard) {
  const { url: forward } = await startTarget();
  const routes = { orders: { key: "body.id", secret: SECRET, signature: { in: "header.x-signature" }, forward } };
  const settings = { server: { maxBody: "1mb", bodyMemory: "4mb", ...server }, routes };
  const service = await serve(guard ?? (await redis.open()), settings);
  return {
    ...service,
    async held() {
      const text = await (await service.request("/metrics")).text();
      return Number(/^onceguard_request_body_bytes (\d+)/m.exec(text)?.[1]);
    },
    signed(event: object) {
      const body = JSON.stringify(event);
      return service.hook("orders", body, { "x-signature": createHmac("sha256", SECRET).update(body).digest("hex") });
    },
    /** Sends the head and the first bytes of a request, and then nothing. */
    stall(headers: string, bytes: string | Buffer, path = "/hooks/orders") {
      const socket = connect(Number(new URL(service.url).port), "127.0.0.1").on("error", () => {});
      onTestFinished(() => void socket.destroy());
      const upload = { socket, answer: "" };
      socket.on("data", (chunk) => {
        upload.answer += chunk;
      });
      socket.write(`POST ${path} HTTP/1.1\r\nHost: test\r\n${headers}\r\n\r\n`);
      socket.write(bytes);
      return upload;
    },
  };
}

const DECLARED = `Content-Length: ${1000 * KB}`;
const most = Buffer.alloc(900 * KB, "x");

test.each([
  ["with a length", 20, DECLARED, most, 4],
  ["in chunks", 20, "Transfer-Encoding: chunked", `${(1000 * KB).toString(16)}\r\n${most}`, 4],
  ["that are small", 200, `Content-Length: ${20 * KB}`, "x".repeat(16 * KB), 128],
  ["that send nothing", 300, DECLARED, "", 256],
])("stalled uploads %s stay within the limit, and keep nobody out", async (_, count, headers, bytes, fitting) => {
  const service = await start();
  const uploads = Array.from({ length: count }, () => service.stall(headers, bytes));
  const refused = () => uploads.filter(({ answer }) => answer.includes("OVERLOADED"));
  await soon(() => refused().length).toBeGreaterThanOrEqual(count - fitting);
  expect(refused()[0].answer).toMatch(/^HTTP\/1.1 503 .*retry-after: 5.*bodyMemory/s);
  expect(await service.held()).toBeLessThanOrEqual(LIMIT);

  expect((await service.signed({ id: 1, text: "x".repeat(200 * KB) })).status).toBe(200);
  expect(await service.call("once/claim", { key: "k", fingerprint: String(most) })).toMatchObject({
    status: "claimed",
  });
  await soon(() => refused()[0].socket.destroyed).toBe(true);

  for (const { socket } of uploads) socket.destroy();
  await soon(service.held).toBe(0);
});

test("a large event takes the place of uploads that have become slow", async () => {
  const service = await start();
  for (let count = 0; count < 4; count++) service.stall(DECLARED, most);
  await soon(service.held).toBeGreaterThan(3600 * KB);
  await soon(async () => (await service.signed({ id: 1, text: String(most) })).status).toBe(200);
});

test("every byte comes back after a time-out, a refusal, a fault and an answer", async () => {
  const service = await start({ requestTimeout: "1s" });
  const late = service.stall(DECLARED, most);
  const broken = service.stall("Transfer-Encoding: chunked", "1\r\nx\r\nnot a chunk\r\n");
  const tooLarge = service.stall("Transfer-Encoding: chunked", `200000\r\n${"x".repeat(1100 * KB)}`);
  expect((await service.hook("orders", '{"id":1}')).status).toBe(401);
  expect((await service.hook("nowhere", '{"id":1}')).status).toBe(404);
  expect((await service.post("/v1/once/claim", "{")).status).toBe(400);
  expect((await service.signed({ id: 1 })).status).toBe(200);
  await soon(() => late.answer).toMatch(/^HTTP\/1.1 408/);
  await soon(() => broken.socket.destroyed && tooLarge.socket.destroyed).toBe(true);
  await soon(service.held).toBe(0);
});

test("a compressed body counts unpacked, for as long as its call waits", async () => {
  const service = await start();
  await service.call("once/claim", { key: "k", fingerprint: String(most) });
  const body = gzipSync(JSON.stringify({ key: "k", wait: "20s", fingerprint: String(most) }));
  const headers = `Authorization: Bearer ${TOKEN}\r\nContent-Encoding: gzip\r\nContent-Length: ${body.length}`;
  const calls = Array.from({ length: 10 }, () => service.stall(headers, body, "/v1/once/claim"));
  await soon(() => calls.filter(({ answer }) => answer.includes("OVERLOADED")).length).toBe(6);

  // The second waits behind the first on its connection, and has to end with it all the same.
  const small = '{"key":"k","wait":"20s"}';
  const head = `Authorization: Bearer ${TOKEN}\r\nContent-Length: ${small.length}`;
  const before = await service.held();
  const two = `${small}POST /v1/once/claim HTTP/1.1\r\nHost: test\r\n${head}\r\n\r\n${small}`;
  calls.push(service.stall(head, two, "/v1/once/claim"));
  await soon(service.held).toBe(before + 2 * small.length);

  await Promise.all(calls.map(({ socket }) => socket.destroyed || once(socket.destroy(), "close")));
  await soon(service.held).toBe(0);
});
