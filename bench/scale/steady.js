// Keys that expire as fast as they come: what the sweep costs, and how far it lags.
import { keyOf } from "../contenders/clients.js";
import { builds, withGuard } from "../harness/builds.js";
import { closedLoop, median } from "../harness/load.js";
import { withRedis } from "../harness/redis.js";
import { printTable } from "../harness/report.js";
import { isChosen, settings } from "../harness/settings.js";
import { countRecords } from "./records.js";

/** `lasting` records are there throughout, and a sweep that scans has to look at them too. */
const CASES = [
  { label: "flat out", inFlight: 64, lasting: 0 },
  { label: "one by one", inFlight: 1, lasting: 0 },
  { label: "flat out, beside lasting keys", inFlight: 64, lasting: 500_000 },
  { label: "one by one, beside lasting keys", inFlight: 1, lasting: 500_000 },
];
const TURNS_PER_ROUND = 2;
const figure = (number) => Math.round(number).toLocaleString("en");

async function measure(guard, redis, inFlight, lasting) {
  let next = 0;
  const write = (load, options) => closedLoop(() => guard.once(keyOf(next++), () => {}, options), load);
  await write({ inFlight: 512, count: lasting });
  // A key is kept for one turn, so at the end of a turn all those of earlier ones have expired.
  const [{ seconds, rounds }, turns] = [settings, []];
  const short = { keep: `${seconds}s` };
  for (let turn = 0; turn <= TURNS_PER_ROUND * rounds; turn++) {
    const { operations } = await write({ inFlight, seconds }, short);
    turns.push({ operations, expired: Math.max((await countRecords(redis)) - lasting - operations, 0) });
  }
  const steady = turns.slice(1);
  const rate = median(steady.map(({ operations }) => operations)) / seconds;
  return {
    "lasting keys": figure(lasting),
    "per second": figure(rate),
    "expired but stored: halfway": figure(steady[rounds - 1].expired),
    "at the end": figure(steady.at(-1).expired),
    most: figure(Math.max(...steady.map(({ expired }) => expired))),
  };
}

export async function steady() {
  const rows = [];
  for (const { label, inFlight, lasting } of CASES.filter(({ label }) => isChosen(`scale steady ${label}`))) {
    for (const build of builds) {
      const figures = await withRedis((redis) =>
        withGuard(build, redis.url, (guard) => measure(guard, redis, inFlight, Math.min(lasting, settings.count))),
      );
      rows.push({ case: label, contender: build.name, ...figures });
    }
  }
  if (rows.length > 0) printTable(`once with a keep of ${settings.seconds} s`, rows);
}
