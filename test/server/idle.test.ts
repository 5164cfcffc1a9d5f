// What an idle guard sends to Redis, and that resting makes no work late. A rest lasts a minute, so work that waited
// for its end would fail these tests by their time-out.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import type { ConsumeOptions, Guard } from "../../src/index.js";
import { tempFolder } from "../support/cli.js";
import { useRedis } from "../support/guard.js";
import { soon } from "../support/queue.js";
import { configFile, serve, serveCli, startTarget } from "../support/service.js";

const redis = useRedis();
const event = (id: string) => ({ ids: [id], head: "", body: Buffer.from(id) });

async function consume(guard: Guard, options?: ConsumeOptions, fails = 0) {
  const attempts: number[] = [];
  await guard.route("r").consume((_, { attempt }) => {
    if (attempts.push(attempt) <= fails) throw new Error("not yet");
  }, options);
  return attempts;
}

async function resting() {
  await soon(() => redis.server.client.client("LIST")).toMatch(/flags=b .*cmd=xread/);
  // The pause under way is still a short one.
  await sleep(1200);
}

async function callsDuring(ms: number) {
  await redis.server.client.config("RESETSTAT");
  await sleep(ms);
  const stats = await redis.server.client.info("commandstats");
  return (...names: string[]) =>
    names.reduce((sum, name) => sum + Number(new RegExp(`_${name}:calls=(\\d+)`).exec(stats)?.[1] ?? 0), 0);
}

async function userWithout(command: string) {
  const name = `no-${command}`;
  await redis.server.client.call("ACL", "SETUSER", name, "on", ">secret", "~*", "&*", "+@all", `-${command}`);
  return redis.open({}, redis.server.url.replace("//", `//${name}:secret@`));
}

test("an idle service neither polls nor pings, and wakes for the next event", async () => {
  const target = await startTarget();
  const file = join(tempFolder(), "audit.jsonl");
  const route = { unsigned: true, key: "body.id", forward: target.url };
  const config = { routes: { a: route, b: route }, sinks: { archive: { file, lease: "5m" } } };
  const service = await serve(await redis.open({ heartbeat: "200ms" }), config);
  await resting();

  const calls = await callsDuring(3000);
  expect(calls("evalsha", "eval", "xrange", "xrevrange", "xread", "ping")).toBeLessThanOrEqual(2);

  await service.hook("a", '{"id":"first"}');
  await target.got(1);
  await soon(() => readFileSync(file, "utf8")).toContain("route.complete");
});

test("a resting consumer gets the work of a producer that may not publish", async () => {
  const attempts = await consume(await redis.open());
  await resting();
  await (await userWithout("publish")).route("r").accept(event("1"));
  await soon(() => attempts).toEqual([1]);
});

test("a consumer does not rest while a retry is to come, since that may not be logged", async () => {
  const guard = await redis.open();
  const attempts = await consume(guard, { backoff: "8s" }, 1);
  await guard.route("r").accept(event("1"));
  await resting();
  expect((await callsDuring(3000))("evalsha")).toBeGreaterThanOrEqual(2);
  await soon(() => attempts).toEqual([1, 2]);
});

test("the leases of a consumer that was killed are recovered while the log stands still", async () => {
  const target = await startTarget(() => {});
  const routes = { r: { unsigned: true, key: "body.id", forward: target.url, lease: "6s" } };
  const config = configFile({ redis: redis.server.url, namespace: redis.namespace(), routes });
  const doomed = await serveCli(["--config", config]);
  await doomed.hook("r", '{"id":"1"}');
  await target.got(1);

  const attempts = await consume(await redis.open());
  await resting();
  doomed.child.kill("SIGKILL");
  await once(doomed.child, "exit");
  await soon(() => attempts).toEqual([2]);
});

test("a broken link ends the rest", async () => {
  const { guard, proxy } = await redis.openThroughProxy();
  const attempts = await consume(guard);
  await resting();
  proxy.refuse();
  await (await userWithout("publish")).route("r").accept(event("1"));
  proxy.refuse(false);
  await soon(() => attempts).toEqual([1]);
});

test("a user who may not read the log, and a given pollInterval, poll on", async () => {
  await consume(await userWithout("xread"));
  await consume(await redis.open(), { pollInterval: "1s" });
  await sleep(3500);
  expect((await callsDuring(3000))("evalsha")).toBeGreaterThanOrEqual(4);
});

test("a follower of the log rests, and hears of the next event and of its signal", async () => {
  const guard = await redis.open();
  const leave = new AbortController();
  const keys: string[] = [];
  const following = (async () => {
    for await (const { events } of guard.audit.pages({ follow: true, signal: leave.signal })) {
      keys.push(...events.map(({ key }) => key));
    }
  })();
  await resting();
  expect((await callsDuring(500))("xrange")).toBeLessThanOrEqual(1);
  await guard.once.claim("k");
  await soon(() => keys).toEqual(["k"]);

  await resting();
  leave.abort();
  await following;
  await soon(() => redis.server.client.client("LIST")).not.toMatch(/cmd=xread/);
});
