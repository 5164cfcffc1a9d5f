import { expect, onTestFinished, test } from "vitest";
import { endTicket, type Guard, renewTicket, type Ticket, TicketKeeper } from "../../src/core/index.js";
import { latch, useRedis } from "../support/guard.js";

const redis = useRedis();

async function claim(guard: Guard, key: string, lease = "30s", onFailure: "retry" | "hold" = "hold") {
  const answer = await guard.once.claim(key, { lease });
  if (answer.status !== "claimed") throw new Error(answer.status);
  return { kind: "once", key, token: answer.token, fence: answer.fence, lease, onFailure } as const;
}

function keep(ticket: Ticket, connect: () => Promise<Guard>) {
  const lost = latch<unknown[]>();
  const keeper = new TicketKeeper(
    async (use) => use(await connect()),
    (...report) => lost.open(report),
  );
  onTestFinished(() => keeper.stop());
  keeper.keep(ticket);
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

test("a keeper renews a ticket, and reports it once it is reset", async () => {
  const guard = await redis.open();
  const ticket = await claim(guard, "a", "2s");
  const expiry = async () => Date.parse(((await guard.once.inspect("a")) as { expiresAt: string }).expiresAt);
  const first = await expiry();
  const lost = keep(ticket, async () => guard);
  await expect.poll(expiry, { timeout: 10_000 }).toBeGreaterThan(first);
  await guard.once.reset("a", { fence: ticket.fence });
  expect(await lost).toEqual([[ticket.token], "refused"]);
});

test("a keeper reports a ticket that it gets no connection for", async () => {
  const ticket = await claim(await redis.open(), "a", "1s");
  expect(await keep(ticket, () => new Promise(() => {}))).toEqual([[ticket.token], "unanswered"]);
});

test("a keeper that has reported a ticket as unanswered renews it when Redis is back", async () => {
  const guard = await redis.open();
  const ticket = await claim(guard, "a", "1s");
  const expiry = async () => Date.parse(((await guard.once.inspect("a")) as { expiresAt: string }).expiresAt);
  const first = await expiry();
  let isAway = true;
  const lost = keep(ticket, () => (isAway ? Promise.reject(new Error("away")) : Promise.resolve(guard)));
  expect(await lost).toEqual([[ticket.token], "unanswered"]);
  isAway = false;
  await expect.poll(expiry, { timeout: 10_000 }).toBeGreaterThan(first);
});
