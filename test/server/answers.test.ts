// The limits on answers. The service runs as a process whose heap is far smaller than what the calls ask for.
// biome-ignore-all lint/suspicious/noExplicitAny: tests look into answers of every shape
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { useRedis } from "../support/guard.js";
import { soon } from "../support/queue.js";
import { serveCli, TOKEN } from "../support/service.js";

const redis = useRedis();
const MB = 1024 * 1024;
const large = "x".repeat(MB - 100);
const times = <T>(count: number, make: (index: number) => T) => Array.from({ length: count }, (_, at) => make(at));
const isLeftOut = (item: any) => item.error?.code === "OVERLOADED";

async function start() {
  const args = ["--redis", redis.server.url, "--namespace", redis.namespace()];
  const service = await serveCli(args, { NODE_OPTIONS: "--max-old-space-size=320" });
  onTestFinished(async () => void (await redis.server.client.flushall()));
  const { token } = await service.call("once/claim", { key: "large" });
  await service.call("once/complete", { key: "large", token, value: large });
  return {
    ...service,
    /** A client that sends a request and reads nothing. */
    deaf(method: string, path: string, body = "") {
      const socket = connect(Number(new URL(service.url).port), "127.0.0.1").on("error", () => {});
      onTestFinished(() => void socket.destroy());
      const head = `Host: test\r\nAuthorization: Bearer ${TOKEN}\r\nContent-Length: ${body.length}`;
      socket.pause().write(`${method} /v1/${path} HTTP/1.1\r\n${head}\r\n\r\n${body}`);
      return socket;
    },
  };
}

test("a bulk claim leaves out the results that do not fit, and never a grant", async () => {
  const service = await start();
  const items = times(1000, (index) => ({ key: index % 2 ? `new${index}` : "large" }));
  await redis.server.client.config("RESETSTAT");
  const answer: any[] = await service.call("once/claim", items);

  expect(answer.filter((item, index) => index % 2 && item.status === "claimed" && item.token)).toHaveLength(500);
  const replayed = answer.filter(({ value }) => value === large).length;
  expect(replayed).toBe(17);
  expect(answer.filter(isLeftOut)).toHaveLength(500 - replayed);
  const sentByRedis = /total_net_output_bytes:(\d+)/.exec(await redis.server.client.info("stats"))?.[1];
  expect(Number(sentByRedis)).toBeLessThan(50 * MB);
});

test("so do inspections, the tracker and repeated takes", async () => {
  const service = await start();
  await service.call("track", { action: "update", itemId: "a", updateValue: { text: large } });
  for (const [path, item] of [
    ["once/inspect", { key: "large" }],
    ["track", { action: "check", itemId: "a" }],
  ] as const) {
    const answer: any[] = await service.call(path, Array(1000).fill(item));
    expect(answer[0].value ?? answer[0].state.text).toHaveLength(large.length);
    expect(answer.filter(isLeftOut).length).toBeGreaterThanOrEqual(1000 - 17);
  }

  await redis.server.client.lpush("jobs", large);
  const takes: any[] = await service.call("list/take", Array(1000).fill({ name: "jobs", token: "a-token-of-my-own" }));
  expect(takes.filter(isLeftOut).length).toBeGreaterThan(800);
});

test.each([
  ["pop", { max: 10_000 }, 1],
  ["pop", {}, 200],
  ["take", {}, 200],
  ["take", { wait: "10s" }, 200],
])("a %s with %o, %i at once, stops early and loses no value", async (verb, options, count) => {
  const service = await start();
  for (let index = 0; index < 120; index++) await redis.server.client.lpush("jobs", large);
  const answer: any[] = await service.call(`list/${verb}`, Array(count).fill({ name: "jobs", ...options }));

  const got = answer.flatMap(({ values = [] }) => values).length;
  expect(got).toBeGreaterThan(0);
  expect(got).toBeLessThan(60);
  expect(answer.every((item) => item.values || isLeftOut(item))).toBe(true);
  expect(await redis.server.client.llen("jobs")).toBe(120 - got);
});

test("clients that do not read share one limit, which keeps no work from starting or ending", async () => {
  const service = await start();
  const body = JSON.stringify(Array(12).fill({ key: "large" }));
  const clients = times(30, () => service.deaf("POST", "once/claim", body));
  const replay = async () => (await service.post("/v1/once/claim", body)).text();
  await soon(async () => (await replay()).includes("that clients have yet to read")).toBe(true);

  const { token } = await service.call("once/claim", { key: "new" });
  expect(await service.call("once/complete", { key: "new", token })).toEqual({ status: "completed" });
  for (const client of clients) client.destroy();
  await soon(async () => (await replay()).includes("OVERLOADED")).toBe(false);
});

test("streams whose clients do not read share one limit, and one that reads goes on", async () => {
  const service = await start();
  const listeners = async () => String(await redis.server.client.client("LIST")).match(/ sub=1 /g)?.length ?? 0;
  times(30, () => service.deaf("GET", "channel/listen?name=news"));
  const { events } = await service.listen("channel/listen?name=news");
  await soon(listeners).toBe(31);

  for (let sent = 1; sent <= 24; sent++) {
    await redis.server.client.publish("news", large.slice(0, MB / 2));
    await soon(() => events.length).toBe(sent);
  }
  await soon(listeners).toBeLessThan(20);
});
