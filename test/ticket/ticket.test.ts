import { expect, onTestFinished, test } from "vitest";
import { endTicket, type Guard, keepTicket, renewTicket, type Ticket } from "../../src/core/index.js";
import { latch, useRedis } from "../support/guard.js";

const redis = useRedis();

async function claim(guard: Guard, key: string, lease = "30s", onFailure: "retry" | "hold" = "hold") {
  const answer = await guard.once.claim(key, { lease });
  if (answer.status !== "claimed") throw new Error(answer.status);
  return { kind: "once", key, token: answer.token, fence: answer.fence, lease, onFailure } as const;
}

function keep(guard: Guard, ticket: Ticket) {
  const lost = latch<Error>();
  onTestFinished(keepTicket(guard, ticket, lost.open));
  return lost.opened;
}

test.for([
  ["succeeded", "hold", "done"],
  ["failed", "hold", "held"],
  ["failed", "retry", "failed"],
  ["unknown", "retry", "held"],
  ["unstarted", "hold", "failed"],
] as const)("a once ticket that ends as %s with onFailure %s is %s", async ([ending, onFailure, status]) => {
  const guard = await redis.open();
  const ticket = await claim(guard, "a", "30s", onFailure);
  expect(await endTicket(guard, ticket, ending)).toBe(true);
  expect((await guard.once.inspect("a")).status).toBe(status);
  expect(await renewTicket(guard, ticket)).toBeUndefined();
});

test("an ending is repeated until Redis answers", async () => {
  const { guard, proxy } = await redis.openThroughProxy();
  const ticket = await claim(guard, "a");
  const lost = proxy.loseNext("request", "once.complete");
  expect(await endTicket(guard, ticket, "succeeded", 7)).toBe(true);
  await lost;
  expect(await guard.once.inspect("a")).toMatchObject({ status: "done", value: 7 });
});

const expiryOf = async (guard: Guard) => Date.parse((await guard.once.inspect("a")).expiresAt);

test("a kept ticket is renewed by any guard, and reported once it is reset", async () => {
  const guard = await redis.open();
  const ticket = await claim(guard, "a", "2s");
  const first = await expiryOf(guard);
  const lost = keep(await redis.open(), ticket);
  await expect.poll(() => expiryOf(guard), { timeout: 10_000 }).toBeGreaterThan(first);
  await guard.once.reset("a", { fence: ticket.fence });
  expect(await lost).toMatchObject({ code: "LEASE_LOST", message: expect.stringContaining("was reset") });
});

test("a kept ticket that cannot be renewed in time is reported, and renewed when Redis is back", async () => {
  const { guard, proxy } = await redis.openThroughProxy({ timeout: "300ms" });
  const watcher = await redis.open();
  const ticket = await claim(guard, "a", "1s");
  const first = await expiryOf(watcher);
  proxy.refuse();
  expect(await keep(guard, ticket)).toMatchObject({ message: expect.stringContaining("in time") });
  proxy.refuse(false);
  await expect.poll(() => expiryOf(watcher), { timeout: 10_000 }).toBeGreaterThan(first);
});
