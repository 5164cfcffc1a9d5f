// Whether speed holds with millions of records, and while a fifth of them expire together.
import { setTimeout as sleep } from "node:timers/promises";
import { keyOf, resultOf } from "../contenders/clients.js";
import { builds, withGuard } from "../harness/builds.js";
import { closedLoop, median } from "../harness/load.js";
import { withRedis } from "../harness/redis.js";
import { printTable, verdict } from "../harness/report.js";
import { isChosen, settings } from "../harness/settings.js";
import { SLOWLOG_OF_BULK, slowestOf, withSlowCalls } from "../harness/slowlog.js";
import { countRecords, removeRecords } from "./records.js";

const RECORDS = settings.count;
const EXPIRING = Math.floor(RECORDS / 5);
/** The writes that go on meanwhile all stay, so a sweep that never ends must not be waited for. */
const MAX_SWEEP_MS = 60_000;
const result = resultOf(200);
const work = async () => result;

function withWriter(build, use) {
  const useOn = (redis) => (guard) => {
    let written = 0;
    const write = (load, options) =>
      closedLoop(() => guard.once(keyOf(written++), work, options?.()), { inFlight: 512, ...load });
    const rate = async () => (await write({ seconds: settings.seconds })).operations;
    return use({ redis, write, rate, written: () => written });
  };
  return withRedis((redis) => withGuard(build, redis.url, useOn(redis)), SLOWLOG_OF_BULK);
}

async function fillAndExpire({ redis, write, rate, written }) {
  const fillStart = Date.now();
  const filling = await withSlowCalls([redis], () => write({ count: RECORDS - EXPIRING }));
  // Long enough to write them at half the pace so far.
  const expiresAt = Date.now() + (2 * (Date.now() - fillStart) * EXPIRING) / (RECORDS - EXPIRING);
  await write({ count: EXPIRING }, () => ({
    keep: `${Math.max(Math.ceil((expiresAt - Date.now()) / 100), 1) * 100}ms`,
  }));
  await sleep(expiresAt + 100 - Date.now());

  const sweepStart = Date.now();
  const left = async () => (await countRecords(redis)) - (written() - EXPIRING);
  const sweeping = await withSlowCalls([redis], async () => {
    const during = await rate();
    while ((await left()) > 0 && Date.now() < sweepStart + MAX_SWEEP_MS) await rate();
    return during;
  });
  const sweepSeconds = ((Date.now() - sweepStart) / 1000).toFixed(1);
  return {
    "slowest call while filling": slowestOf(filling.calls),
    "slowest call while a fifth expire": slowestOf(sweeping.calls),
    "expired records left": `${(await left()).toLocaleString("en")} after ${sweepSeconds} s`,
    "throughput while they expire, against after": verdict(sweeping.value / (await rate())),
  };
}

/** Takes turns between the full server and an empty one. */
async function againstEmpty(full, empty) {
  await full.write({ count: Math.max(RECORDS - (await countRecords(full.redis)), 0) });
  const ratios = [];
  for (let round = 0; round < settings.rounds; round++) {
    ratios.push((await full.rate()) / (await empty.rate()));
    await removeRecords(empty.redis);
  }
  return { "throughput, against no records": verdict(median(ratios), 0.8) };
}

export async function millions() {
  if (!isChosen("scale millions")) return;
  for (const build of builds) {
    const figures = await withWriter(build, async (full) => ({
      ...(await fillAndExpire(full)),
      ...(await withWriter(build, (empty) => againstEmpty(full, empty))),
    }));
    const rows = Object.entries(figures).map(([measure, figure]) => ({ measure, figure }));
    printTable(`${RECORDS.toLocaleString("en")} records with 200-byte results, ${build.name}`, rows);
  }
}
