// One round: fresh servers, several clients, faults of the clients and of the servers side by side, then the check.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import type { Guard } from "../../src/index.js";
import { until } from "../support/cluster.js";
import { check } from "./checks/index.js";
import { Seat } from "./clients.js";
import { LEASE, now, randomFrom } from "./common.js";
import { blocks, clientFaults, type Fault, type Random, type Span } from "./faults.js";
import { type History, type InjectedFault, readClients } from "./history.js";
import { FencedResource } from "./resource.js";
import { setups } from "./setups/index.js";
import { watchForStalls } from "./stalls.js";

export const LIBRARY = resolve("dist/index.cjs");
const CLIENTS = 4;
const PATIENCE = 60_000;

export interface RoundPlan {
  setup: keyof typeof setups;
  seed: number;
  /** Faults go on for this long, and until each has been injected once. */
  seconds: number;
  /** Calls a second, of all clients together. */
  rate?: number;
  kinds?: string[];
  /** Only the faults whose names match. */
  faults?: RegExp;
  /** The built library to check, if not that of this checkout. */
  build?: string;
  /** A module that clients take `connect` from instead, and that is meant to fail. */
  library?: string;
  hasAudit?: boolean;
}

export async function playRound(plan: RoundPlan) {
  const {
    seed,
    rate = 1000,
    kinds = ["once", "lock", "schedule", "list", "gather", "route"],
    build = LIBRARY,
    library = build,
  } = plan;
  const folder = mkdtempSync(join(tmpdir(), "onceguard-chaos-"));
  const setup = await setups[plan.setup]();
  const resource = new FencedResource();
  const options = { ...setup.options, auditMaxSize: "2gb" };
  const settings = { library, url: setup.url, options, seed, began: now(), rate: rate / CLIENTS, kinds };
  const seats = Array.from({ length: CLIENTS }, (_, index) => new Seat(index, folder, settings, resource));
  const faults: InjectedFault[] = [];
  const incidents: string[] = [];
  const linkStalls: Span[] = [];
  const stallWatch = watchForStalls((stall: Span) => linkStalls.push(stall));

  /** Deals the faults like cards, so that each comes up before any comes again. */
  async function inject<Target>(
    deck: Record<string, Fault<Target>>,
    random: Random,
    aim: () => Target,
    seconds: number,
  ) {
    const names = Object.keys(deck).filter((name) => plan.faults?.test(name) ?? true);
    const endAt = now() + seconds * 1000;
    let hand = random.shuffled(names);
    for (let dealt = 0; dealt < names.length || now() < endAt; dealt++) {
      await sleep(random.between(100, LEASE));
      if (hand.length === 0) hand = random.shuffled(names);
      const [name, target, from] = [hand.pop(), aim(), now()];
      if (name === undefined) continue;
      const effect = await deck[name](target, random);
      faults.push({ name, from, to: now(), ...(target instanceof Seat && { seat: target.index }), ...effect });
    }
  }

  async function inTime(what: string, promise: Promise<unknown>) {
    const late = sleep(PATIENCE, "late", { ref: false });
    if ((await Promise.race([promise.catch(() => "late"), late])) === "late") incidents.push(`${what} did not end`);
  }

  try {
    await Promise.all(seats.map((seat) => seat.open(setup.ports)));
    const [ofClients, ofServers] = [randomFrom(seed), randomFrom(~seed)];
    // Most other faults are a reason to lose a lease, and one of them is nearly always on. So blocks also come alone.
    await inject(blocks, ofClients, () => ofClients.pick(seats), 0);
    const injections = await Promise.allSettled([
      inject(clientFaults, ofClients, () => ofClients.pick(seats), plan.seconds),
      inject(setup.faults, ofServers, () => seats, plan.seconds),
    ]);
    for (const injection of injections) if (injection.status === "rejected") throw injection.reason;
    const healedAt = now();

    await inTime("A call", Promise.all(seats.map((seat) => seat.ask("stop", "stopped"))));
    await inTime("The last look", seats[0].ask("finish", "finished"));
    const observer: Guard = await (await import(pathToFileURL(build).href)).connect(setup.url);
    await inTime("Emptying the queues", drain(observer));
    if (kinds.includes("schedule")) await inTime("Waiting for ticks", untilTicked(observer));
    await inTime("Closing", Promise.all(seats.map((seat) => seat.close())));
    const audit = (plan.hasAudit ?? true) ? await readAudit(observer) : undefined;
    await observer.close();

    await Promise.all(seats.map((seat) => seat.kill()));
    incidents.push(...seats.flatMap(({ crashes }) => crashes.map((who) => `client ${who} crashed`)));
    const { lostUpdates, refusals } = resource;
    const history: History = { ...readClients(seats), faults, linkStalls, audit, healedAt, lostUpdates, incidents };
    const violations = check(history);
    if (violations.length === 0 || plan.library) rmSync(folder, { recursive: true });
    else writeFileSync(join(folder, "round.json"), JSON.stringify({ faults, linkStalls, audit }));
    return { history, violations, refusals, folder };
  } finally {
    stallWatch.stop();
    await Promise.all(seats.map((seat) => seat.discard()));
    await setup.stop();
  }
}

function drain(guard: Guard) {
  const isEmpty = ({ waiting, inFlight, retrying }) => waiting + inFlight + retrying === 0;
  return until("the queues are empty", async () => (await guard.queues()).every(isEmpty), PATIENCE);
}

function untilTicked(guard: Guard) {
  const since = new Date().toISOString();
  return until("every schedule has run", async () => {
    for await (const { lastRun } of guard.schedule.list()) if (!(lastRun?.tick > since)) return false;
    return true;
  });
}

async function readAudit(guard: Guard) {
  const audit = { events: [], gaps: 0 };
  for await (const { events, gap } of guard.audit.pages()) {
    for (const event of events) audit.events.push(event);
    if (gap) audit.gaps++;
  }
  return audit;
}
