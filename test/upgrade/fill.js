// Puts a namespace into every state that the release can leave it in.
import { setTimeout as sleep } from "node:timers/promises";
import { BATCH, FINGERPRINT, ITEM, LINK, LONGEST, QUEUE_KEYS, QUEUES, RARELY, RESULTS, targetOn } from "./contents.js";

const keep = LONGEST;
const RUNNING = { lease: "1d" };
const CRASHING = { lease: "100ms" };

const failWith = (fields) => () => Promise.reject(Object.assign(new Error("Refused."), fields));

/** Starts a consumer or schedule with `start(take)`, and stops it once `take` has got a lease. Resolves to the token. */
async function leaseOne(start) {
  let started;
  const token = await new Promise((resolve, reject) => {
    started = start(({ handOver }) => resolve(handOver()));
    started.catch(reject);
  });
  await (await started).stop();
  return token;
}

async function fillOnce(guard) {
  const { once } = guard;
  for (const { key, value, fingerprint, link } of RESULTS)
    await guard.as({ link }).once(key, () => value, { keep, fingerprint });
  await Promise.all(BATCH.map((key) => once(key, () => key, { keep })));
  await once("omitted", () => () => {}, { keep });
  const bound = { keep, fingerprint: FINGERPRINT };
  await once("failed", failWith({}), bound).catch(() => {});
  await once("doubtful", failWith({ outcomeUnknown: true }), bound).catch(() => {});
  await once.release("held", (await once.claim("held", { keep })).token, { hold: true });
  await once.claim("crashed", { ...bound, ...CRASHING });
  await once.claim("crashed and held", { keep, onCrash: "hold", ...CRASHING });
  const running = await guard.as({ link: LINK }).once.claim("running", { ...bound, ...RUNNING });
  await once.renew("running", running.token, { progress: "halfway" });
  return { running: running.token, lapsing: (await once.claim("lapsing", { keep, ...RUNNING })).token };
}

async function fillLocks({ lock }) {
  const shared = [];
  for (let holder = 0; holder < 3; holder++) shared.push((await lock.claim("shared", { limit: 3, ...RUNNING })).token);
  await lock.claim("crashed", CRASHING);
  const awaited = (await lock.claim("awaited", RUNNING)).token;
  // These two still wait when the data is saved, and end when the guard closes.
  for (let waiter = 0; waiter < 2; waiter++) lock.claim("awaited", { wait: "1h" }).catch(() => {});
  while ((await lock.inspect("awaited")).waiting < 2) await sleep(10);
  return { shared, awaited };
}

async function fillQueue(guard, { open, add, options }) {
  const queue = open(guard);
  const added = {};
  async function lease(key, policy) {
    added[`${key}-1`] = await add(queue, `${key}-1`, keep);
    return leaseOne((take) => queue.consume((_, context) => take(context), { ...options, ...RUNNING, ...policy }));
  }
  await queue.release(await lease("dead"), { error: "Refused.", deadLetter: true });
  await queue.release(await lease("later", { backoff: LONGEST }), { error: "Not yet." });
  const due = await lease("due", { backoff: "1ms" });
  const tokens = { running: await lease("running"), lapsing: await lease("lapsing") };
  // From here on nothing takes, or these two would be delivered again.
  await lease("crashed", CRASHING);
  await queue.release(due, { error: "Once more." });
  for (const name of ["free-1", ...[2, 3].flatMap((number) => QUEUE_KEYS.map((key) => `${key}-${number}`))]) {
    added[name] = await add(queue, name, keep);
  }
  return { ...tokens, added };
}

/** One take of several values, half of which are finished. The log counts them in one event. */
async function fillSharedTake(guard) {
  const list = guard.list("bulk");
  await list.push(BATCH.slice(0, 6));
  const tokens = (await list.take({ max: 6, ...RUNNING })).map(({ token }) => token);
  await Promise.all(tokens.splice(0, 3).map((token) => list.complete(token)));
  return tokens;
}

async function fillForgottenRoute(guard, client) {
  const route = guard.route("forgotten");
  const { id } = await route.accept({ ids: ["old event"], body: Buffer.from("old") }, { keep });
  await route.complete(await leaseOne((take) => route.consume((_, context) => take(context))));
  // The release sends these two commands for a queue that has been empty for a week. The ids stay.
  const [jobs] = await client.keys("onceguard:*:jobs:route:forgotten");
  await client.srem(jobs.replace(/jobs:.*/, "queues"), "route:forgotten");
  await client.hdel(jobs, "");
  return id;
}

async function fillSchedules({ schedule }) {
  const run = (name, timing) =>
    leaseOne(async (take) => {
      const job = await schedule(name, { ...timing, ...RUNNING }, take);
      await schedule.runNow(name);
      return job;
    });
  await schedule.complete("paused", await run("paused", RARELY));
  await schedule.pause("paused");
  await schedule.release("failed", await run("failed", { cron: "0 0 29 2 *", timezone: "Europe/Berlin" }));
  await schedule.release("held", await run("held", RARELY), { hold: true });
  return { running: await run("running", RARELY) };
}

async function fillTracker({ track }) {
  await track({ ...ITEM, action: "add", itemId: "begun", keySuffix: "in_progress", TTL: 3600 });
  await track({ ...ITEM, action: "update", itemId: "ended", keySuffix: "completed", updateValue: { status: "sent" } });
}

/** One sink is merely behind. The other stored its last rows, and failed before it could note that. */
async function fillSinks({ audit }) {
  const rows = { behind: [], torn: [] };
  await audit.sink("behind").export(targetOn(rows.behind));
  const target = targetOn(rows.torn);
  const write = (events) => target.write(events.slice(0, 5)).then(failWith({}));
  await audit
    .sink("torn")
    .export({ ...target, write })
    .catch(() => {});
  return rows;
}

/** Resolves to the tokens, ids and rows that a test needs in order to go on from here. */
export async function fill(guard, client) {
  const notes = { once: await fillOnce(guard), sinks: await fillSinks(guard) };
  for (const [kind, queue] of Object.entries(QUEUES)) notes[kind] = await fillQueue(guard, queue);
  notes.sharedTake = await fillSharedTake(guard);
  notes.forgotten = await fillForgottenRoute(guard, client);
  notes.schedule = await fillSchedules(guard);
  await fillTracker(guard);
  notes.lock = await fillLocks(guard);
  await guard.once("expired", () => "x".repeat(5000), { keep: "100ms" });
  // The short leases, and that result, run out.
  await sleep(200);
  return notes;
}
