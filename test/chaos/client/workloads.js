// What clients do with each feature. `operate` makes a call or a few, `callOnce` makes the only call of a new guard,
// `starts` begin what runs by itself, `finish` looks once more at everything after the faults are over, and `close` ends
// what the guard does not know of.
import { setTimeout as sleep } from "node:timers/promises";
import { LEASE, now, QUEUE, SCHEDULES } from "../common.js";

const SHORT_LEASE = 150;
const HOT_KEYS = 6;
const ROUTE_KEYS = 32;
const ms = (count) => `${count}ms`;
const retries = { lease: ms(LEASE), maxAttempts: 1000, backoff: "10ms", maxBackoff: "50ms" };
const consuming = { ...retries, concurrency: 16, pollInterval: "100ms" };

/** Keys that every client is after at about the same time: mostly the newest, some from the last seconds, some old. */
function movingKeys({ random, began }, perSecond) {
  const newest = () => Math.floor(((now() - began) * perSecond) / 1000);
  const age = () => random.below(random.pick([4, 4, 40, 3 * perSecond, newest()]));
  return { newest, next: () => Math.max(newest() - age(), 0) };
}

/** Makes several calls, each before the last has been answered, in one turn of the event loop or in the next few. */
async function overlapping(random, call) {
  const calls = [];
  for (let left = 3 + random.below(6); left > 0; left--) {
    calls.push(call());
    if (random.chance(0.8)) await sleep(random.below(3));
  }
  await Promise.all(calls);
}

function once(client) {
  const { guard, record, random, work, rate } = client;
  const keys = movingKeys(client, rate / 2);
  const hot = () => ({ key: `hot${random.below(HOT_KEYS)}`, keep: 30 });
  const numbered = (index) => ({ key: `k${index}`, keep: index % 8 === 1 ? 2000 : 3_600_000, hold: index % 8 === 0 });
  // The guards that stay connected get to nearly every other key first.
  const newcomerKeys = movingKeys(client, 20);
  const forNewcomers = (index) => ({ key: `n${index}`, keep: 3_600_000 });

  function run({ key, keep, hold }, wait = 0, newcomer = undefined) {
    const fields = { kind: "once", key, keep, hold, wait, lease: LEASE, isNewcomer: Boolean(newcomer) };
    const options = { lease: ms(LEASE), keep: ms(keep), wait: ms(wait), onCrash: hold ? "hold" : "retry" };
    return record.call({ ...fields, verb: "run" }, (call) =>
      (newcomer ?? guard).once(key, (context) => work.guarded({ ...fields, call }, context), options),
    );
  }

  async function byHand({ key, keep }) {
    const [fields, askedAt] = [{ kind: "once", key, keep, lease: SHORT_LEASE }, now()];
    const claim = await record.call({ ...fields, verb: "claim" }, () =>
      guard.once.claim(key, { lease: ms(SHORT_LEASE), keep: ms(keep) }),
    );
    if (claim?.status !== "claimed") return;
    await work.byHand({ ...fields, fence: claim.fence, attempt: claim.attempt }, askedAt, {
      renew: () => guard.once.renew(key, claim.token),
      complete: (value) => guard.once.complete(key, claim.token, value),
      release: () => guard.once.release(key, claim.token),
    });
  }

  return {
    weight: 10,
    operate() {
      if (random.chance(0.1)) return guard.once.claim && random.chance(0.3) ? byHand(hot()) : run(hot());
      return run(numbered(keys.next()), random.chance(0.05) ? 300 : 0);
    },
    callOnce(newcomer) {
      if (random.chance(0.7)) return run(forNewcomers(newcomerKeys.next()), 0, newcomer);
      return run(random.chance(0.5) ? hot() : numbered(keys.next()), 0, newcomer);
    },
    async finish() {
      const upTo = (newest, make) => Array.from({ length: newest + 1 }, (_, index) => make(index));
      const left = [...upTo(keys.newest(), numbered), ...upTo(newcomerKeys.newest(), forNewcomers)];
      const askAll = async () => {
        while (left.length > 0) await run(left.pop());
      };
      await Promise.all(Array.from({ length: 256 }, askAll));
    },
  };
}

function lock({ guard, record, random, work }) {
  const someLock = () => {
    if (random.chance(0.4)) return { key: `cool${random.below(200)}`, limit: 1 };
    return random.chance(0.3) ? { key: "shared", limit: 3 } : { key: `hot${random.below(HOT_KEYS)}`, limit: 1 };
  };

  function run({ key, limit }, wait, newcomer) {
    const fields = { kind: "lock", key, limit, wait, lease: LEASE, isNewcomer: Boolean(newcomer) };
    return record.call({ ...fields, verb: "run" }, (call) =>
      (newcomer ?? guard).lock(key, (context) => work.guarded({ ...fields, call }, context), {
        lease: ms(LEASE),
        wait: ms(wait),
        limit,
      }),
    );
  }

  async function byHand({ key, limit }) {
    const [fields, askedAt] = [{ kind: "lock", key, limit, lease: SHORT_LEASE }, now()];
    const claim = await record.call({ ...fields, verb: "claim" }, () =>
      guard.lock.claim(key, { lease: ms(SHORT_LEASE), limit }),
    );
    if (claim?.status !== "claimed") return;
    await work.byHand({ ...fields, fence: claim.fence }, askedAt, {
      renew: () => guard.lock.renew(key, claim.token),
      release: () => guard.lock.release(key, claim.token),
    });
  }

  return {
    weight: 6,
    operate: () =>
      guard.lock.claim && random.chance(0.05) ? byHand(someLock()) : run(someLock(), random.chance(0.1) ? 300 : 0),
    callOnce: (newcomer) => run(someLock(), 0, newcomer),
  };
}

function schedule({ guard, record, work }) {
  const [jobs, handedOver] = [[], []];
  const handOver = (key) => (context) => {
    const token = context.handOver();
    const fields = { kind: "schedule", key, fence: context.fence, tick: Number(context.tick), lease: SHORT_LEASE };
    const steps = {
      renew: () => guard.schedule.renew(key, token),
      complete: () => guard.schedule.complete(key, token),
      release: () => guard.schedule.release(key, token),
    };
    // When the lease was asked for is not known here, so this run is never counted as trusted.
    handedOver.push(work.byHand(fields, 0, steps));
  };
  const runHere = (key) => (context) =>
    work.guarded({ kind: "schedule", key, tick: Number(context.tick) }, context, { longShare: 0.15 });

  function start(key) {
    if (key === "by-hand") return guard.schedule(key, { every: "100ms", lease: ms(SHORT_LEASE) }, handOver(key));
    return guard.schedule(key, { every: "100ms", lease: ms(LEASE), overlap: key }, runHere(key));
  }

  return {
    weight: 0,
    starts: SCHEDULES.map(
      (key) => () => record.call({ kind: "schedule", verb: "start" }, async () => jobs.push(await start(key))),
    ),
    async close() {
      await Promise.all(jobs.map((job) => job.stop()));
      await Promise.all(handedOver);
    },
  };
}

function list({ guard, record, random, work }) {
  const [consumed, taken] = [guard.list(QUEUE), guard.list(`${QUEUE}-by-hand`)];

  const push = (target) =>
    record.call({ kind: "list", verb: "add" }, async (id) => {
      const [row] = await target.push([id]);
      if (row.isSuccess) return { status: "added" };
      throw Object.assign(new Error(row.message), { code: row.code, outcomeUnknown: row.outcomeUnknown });
    });

  async function byHand() {
    const askedAt = now();
    const { values = [] } =
      (await record.call({ kind: "list", verb: "take" }, async () => ({
        values: await taken.take({ ...retries, lease: ms(SHORT_LEASE), max: 2 }),
      }))) ?? {};
    const own = ({ value, token, fence, attempt }) =>
      work.byHand({ kind: "list", key: value, values: [value], fence, attempt, lease: SHORT_LEASE }, askedAt, {
        renew: () => taken.renew(token),
        complete: () => taken.complete(token),
        release: () => taken.release(token),
      });
    await Promise.all(values.map(own));
  }

  const handle = (value, context) => work.guarded({ kind: "list", key: value, values: [value] }, context);
  const consume = (target) => record.call({ kind: "list", verb: "start" }, () => target.consume(handle, consuming));
  return {
    weight: 2,
    starts: [() => consume(consumed)],
    operate: () => (random.chance(0.2) ? byHand() : push(random.chance(0.1) ? taken : consumed)),
    finish: () => consume(taken),
  };
}

function gather({ guard, record, random, work }) {
  const batches = guard.gather(QUEUE);
  const handle = ({ key, values }, context) =>
    work.guarded({ kind: "gather", key, values }, context, { longShare: 0.03 });
  const options = { ...consuming, quiet: "20ms", maxWait: "100ms", maxItems: 20 };
  return {
    weight: 1,
    starts: [() => record.call({ kind: "gather", verb: "start" }, () => batches.consume(handle, options))],
    operate() {
      const key = `chat${random.below(8)}`;
      const add = () => record.call({ kind: "gather", verb: "add", key }, (id) => batches.add(key, id));
      return random.chance(0.2) ? overlapping(random, add) : add();
    },
  };
}

function route(client) {
  const { guard, record, random, work, rate, who } = client;
  const [deliveries, events] = [guard.route(QUEUE), movingKeys(client, rate / 20)];
  const handle = ({ key, body }, context) => work.guarded({ kind: "route", key, values: [String(body)] }, context);
  let count = 0;
  const shared = (index) => ({ eventId: `event${index}`, key: `order${index % ROUTE_KEYS}` });
  const someKey = () => `order${random.below(ROUTE_KEYS)}`;
  const own = (key) => ({ eventId: `${who}-${count++}`, key });

  const accept = ({ eventId, key }, newcomer) =>
    record.call({ kind: "route", verb: "add", key, eventId, isNewcomer: Boolean(newcomer) }, (id) =>
      (newcomer?.route(QUEUE) ?? deliveries).accept({ ids: [eventId], key, body: Buffer.from(id) }),
    );

  return {
    weight: 1,
    starts: [() => record.call({ kind: "route", verb: "start" }, () => deliveries.consume(handle, consuming))],
    operate() {
      if (random.chance(0.9)) return accept(shared(events.next()));
      const key = someKey();
      return overlapping(random, () => accept(own(key)));
    },
    callOnce: (newcomer) => accept(random.chance(0.5) ? own(someKey()) : shared(events.next()), newcomer),
  };
}

export const workloads = { once, lock, schedule, list, gather, route };
