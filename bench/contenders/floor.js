// The least that any guard of our shape can cost: two batched script calls with only the commands that it cannot do
// without. It has no clock, fence, audit log, renewal, time-out or check of its input.
import { Redis } from "ioredis";
import * as lock from "./lock.js";
import * as once from "./once.js";

/** Over 64 bytes, or Redis would keep the leases in a list that it searches linearly. */
const LEASE = "x".repeat(65);
const CLAIM = `local keys, sets = cjson.decode(ARGV[1]), {}
local held = redis.call('HMGET', KEYS[1], unpack(keys))
if ARGV[2] then redis.call('HMGET', KEYS[2], unpack(keys)) end
for i = 1, #keys do if not held[i] then sets[#sets + 1] = keys[i] sets[#sets + 1] = '${LEASE}' end end
return redis.call('HSET', KEYS[1], unpack(sets))`;
const FINISH = `local keys, sets = cjson.decode(ARGV[1]), {}
redis.call('HMGET', KEYS[1], unpack(keys))
for i = 2, #ARGV do sets[2 * i - 3] = keys[i - 1] sets[2 * i - 2] = ARGV[i] end
if ARGV[2] then redis.call('HSET', KEYS[2], unpack(sets)) end
return redis.call('HDEL', KEYS[1], unpack(keys))`;

/** Sends the calls of one tick together, in two halves if there are enough. */
function batched(send) {
  let waiting = [];
  let inFlight = 0;
  function flush() {
    const calls = waiting;
    const size = Math.min(Math.max(Math.ceil((calls.length + inFlight) / 2), 8), 255);
    waiting = [];
    for (let from = 0; from < calls.length; from += size) {
      const batch = calls.slice(from, from + size);
      inFlight += batch.length;
      send(JSON.stringify(batch.map(({ key }) => key)), batch).then(() => {
        inFlight -= batch.length;
        for (const { resolve } of batch) resolve();
      });
    }
  }
  return (key, value) =>
    new Promise((resolve) => waiting.push({ key, value, resolve }) === 1 && process.nextTick(flush));
}

async function bareScripts({ url }) {
  const client = new Redis(url);
  const [claimSha, finishSha] = await Promise.all([CLAIM, FINISH].map((lua) => client.script("LOAD", lua)));
  function guard(keepsResults) {
    const run = (sha, keys, more) => client.evalsha(sha, 2, "leases", "records", keys, ...(keepsResults ? more : []));
    const claim = batched((keys) => run(claimSha, keys, ["records"]));
    const finish = batched((keys, batch) =>
      run(
        finishSha,
        keys,
        batch.map(({ value }) => value),
      ),
    );
    return async (key, work) => {
      await claim(key);
      await finish(key, JSON.stringify(await work()));
    };
  }
  return { ...once.works(async () => [guard(true)]), ...lock.works(async () => [guard(false)]) };
}

export const contenders = { ...once.contenders, ...lock.contenders, onceguard: bareScripts };
