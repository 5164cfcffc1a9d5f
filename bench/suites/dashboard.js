// The dashboard in a real Chromium, on a namespace with a million records and over a million audit events.
import { launchChromium } from "../../test/support/chromium.js";
import { keyOf, resultOf } from "../contenders/clients.js";
import { builds, connectWith } from "../harness/builds.js";
import { closedLoop, median } from "../harness/load.js";
import { withRedis } from "../harness/redis.js";
import { printTable, verdict } from "../harness/report.js";
import { isChosen, settings } from "../harness/settings.js";
import { SLOWLOG, withSlowCalls } from "../harness/slowlog.js";
import { startService, TOKEN } from "../harness/wrk.js";

const RECORDS = 1_000_000;
const ONE_BY_ONE = 10_000;
const result = resultOf(200);
const work = async () => result;
const atMost = (figure, target) => `at most ${target} ms: ${figure <= target ? "met" : "MISSED"}`;

const OLD_KEY = keyOf(RECORDS / 2);
/** Each with what is on the page once it has answered. */
const PAGES = [
  ["overview", "", ".chart canvas"],
  ["one key, with the run that decided it", `key?key=${OLD_KEY}`, ".verdict .run"],
  ["search for a whole key", `search?q=${OLD_KEY}`, ".verdict .run"],
  ["search for a prefix, first rows", `search?q=${OLD_KEY.slice(0, -5)}`, "tbody tr"],
  ["running, 500 leases", "running", "tbody tr"],
  ["schedules, 50", "schedules", "tbody tr"],
  ["queues, 50", "queues", "tbody tr"],
  ["dead letters, of 500", "queues/dead-letters?kind=list&name=list-0", ".letters li"],
  ["audit log", "audit", "tbody tr"],
];
const SCANS = [
  ["prefix that matches nothing", "search?q=nothing", ".empty"],
  ["prefix that matches everything", `search?q=${OLD_KEY[0]}`, "tbody tr"],
  ["timeline of one key", `key?key=${OLD_KEY}`, ".timeline"],
  ["audit log, filtered by an outcome that is not there", "audit?outcome=mismatch", ".empty"],
];
/** Each with the calls in flight, and the seconds of a turn, which must span the page's slowest poll. */
const WATCHERS = [
  ["live audit log", "audit", "tbody tr", 512],
  ["live audit log, one call at a time", "audit", "tbody tr", 1],
  ["live audit log with a filter", "audit?outcome=failed&since=1s", "footer, .empty", 512],
  ["overview", "", ".chart canvas", 512, 10],
  ["running", "running", "tbody tr", 512, 10],
  ["one key", `key?key=${OLD_KEY}`, ".timeline + footer:not([aria-busy=true]), .empty", 512],
];

async function fill(guard) {
  const n8n = guard.as({ who: "n8n: Orders", link: "https://n8n.example.com/workflow/w1/executions/1" });
  await closedLoop((index) => n8n.once(keyOf(index), work), { inFlight: 512, count: RECORDS - ONE_BY_ONE });
  await closedLoop((index) => n8n.once(keyOf(RECORDS - 1 - index), work), { inFlight: 1, count: ONE_BY_ONE });
  const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
  await times(500, (index) => n8n.once.claim(`slow-${index}`, { lease: "1h" }));
  await times(50, (index) => guard.schedule(`schedule-${index}`, { every: "1d" }, work));
  await times(50, async (index) => {
    const list = guard.list(`list-${index}`);
    await list.push(Array(index === 0 ? 500 : 1).fill("value"));
    for (let taken = await list.take({ max: 100 }); taken.length > 0; taken = await list.take({ max: 100 })) {
      await Promise.all(taken.map(({ token }) => list.release(token, { error: "Refused", deadLetter: true })));
    }
  });
}

/** `load` is a whole page load, as from a shared link. It resolves to the milliseconds until `selector` is painted. */
async function openTab(browser, url) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 860 } });
  await page.goto(url);
  await page.getByLabel("Token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  const devtools = await browser.newBrowserCDPSession();
  const leave = () => page.goto(`${url}/healthz`);
  const painted = (selector) =>
    new Promise((resolve) => {
      const look = () =>
        document.querySelector(selector) ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look);
      requestAnimationFrame(look);
      setTimeout(() => resolve(Number.POSITIVE_INFINITY), 30_000);
    });
  return {
    leave,
    async cpuSeconds() {
      const { processInfo } = await devtools.send("SystemInfo.getProcessInfo");
      return processInfo.reduce((sum, { cpuTime }) => sum + cpuTime, 0);
    },
    until: (selector) => page.evaluate(painted, selector),
    async load(place, selector) {
      await leave();
      await page.goto(`${url}/#/${place}`, { waitUntil: "commit" });
      return page.evaluate(painted, selector);
    },
  };
}

async function timePages(tab) {
  const rows = [];
  for (const [label, place, selector] of PAGES) {
    const times = [];
    for (let round = 0; round < settings.rounds; round++) times.push(await tab.load(place, selector));
    const ms = median(times);
    rows.push({
      page: label,
      "median ms": ms.toFixed(0),
      "worst ms": Math.max(...times).toFixed(0),
      target: atMost(ms, 300),
    });
  }
  return rows;
}

async function timeScans(tab, redis) {
  const rows = [];
  for (const [label, place, selector] of SCANS) {
    await tab.leave();
    const { value: ms, calls } = await withSlowCalls([redis], async () => {
      await tab.load(place, selector);
      return tab.until("main:not(:has([aria-busy=true]))");
    });
    const worst = calls[0]?.ms ?? 0.1;
    rows.push({
      scan: label,
      "ends after ms": ms.toFixed(0),
      "slowest Redis call, ms": worst.toFixed(1),
      target: atMost(worst, 10),
    });
  }
  return rows;
}

/** The browser, the service, Redis and the load all share this machine, so the page's own drawing counts too. */
async function weighWatching(tab, guard, service) {
  const rows = [];
  const cpuSeconds = () => Promise.all([service.metric("process_cpu_seconds_total"), tab.cpuSeconds()]);
  let next = 0;
  for (const [label, place, selector, inFlight, span = 4] of WATCHERS.filter(([label]) => isChosen(`cost ${label}`))) {
    // Nothing is kept, so that the namespace is the same size in every turn.
    const load = (seconds) =>
      closedLoop(() => guard.once(`load-${next++}`, work, { keep: "0s" }), { inFlight, seconds });
    const turn = async (isOpen) => {
      await (isOpen ? tab.load(place, selector) : tab.leave());
      await load(0.5);
      const seconds = span * settings.seconds;
      const before = await cpuSeconds();
      const { operations } = await load(seconds);
      return { rate: operations / seconds, cpu: (await cpuSeconds()).map((used, at) => (used - before[at]) / seconds) };
    };
    const [open, closed] = [[], []];
    for (let round = 0; round < settings.rounds; round++) {
      for (const turns of round % 2 === 0 ? [open, closed] : [closed, open]) turns.push(await turn(turns === open));
    }
    const ratios = open.map(({ rate }, round) => rate / closed[round].rate);
    const share = (at) =>
      `${(100 * median(open.map(({ cpu }, round) => cpu[at] - closed[round].cpu[at]))).toFixed(1)}%`;
    rows.push({
      open: label,
      "runs a second without": Math.round(median(closed.map(({ rate }) => rate))).toLocaleString("en"),
      "of a core: service": share(0),
      browser: share(1),
      rounds: ratios.map((ratio) => ratio.toFixed(2)).join(" "),
      "with it": verdict(median(ratios), 0.95),
    });
  }
  return rows;
}

async function measure(build) {
  const title = `dashboard of ${build.name}`;
  await withRedis(async (redis) => {
    const guard = await connectWith(build, redis.url);
    const [service, browser] = await Promise.all([startService({ redis: redis.url }, build), launchChromium()]);
    try {
      await fill(guard);
      const size = `${RECORDS.toLocaleString("en")} records, ${(await guard.audit.lag()).toLocaleString("en")} events`;
      const tab = await openTab(browser, service.url);
      if (isChosen("pages")) printTable(`${title}, from address to answer, ${size}`, await timePages(tab));
      if (isChosen("scans")) printTable(`${title}, whole scans, ${size}`, await timeScans(tab, redis));
      await redis.client.config("SET", "slowlog-log-slower-than", "10000");
      const costs = await weighWatching(tab, guard, service);
      if (costs.length > 0) printTable(`${title}, throughput of once while a page is open`, costs);
    } finally {
      await Promise.all([browser.close(), service.stop(), guard.close()]);
    }
  }, SLOWLOG);
}

export default async function dashboard() {
  for (const build of builds) await measure(build);
}
