// What is watched on every page: it feeds the navigation's counts, the overview, and the notice of a lost connection.
import { setServiceTime } from "../words/time.js";
import { get, list, outage } from "./api.js";
import { type Polled, repeat } from "./poll.js";
import { Store } from "./store.js";
import type { Finding, Info, KeyLeases, QueueStatus, ScheduleState, SinkState } from "./types.js";

export const MAX_LISTED = 1000;
const EVERY = 4000;
const DOCTOR_EVERY = 30_000;
const MAX_SAMPLES = 900;

export interface Watched {
  info: Info;
  held: KeyLeases[];
  schedules: ScheduleState[];
  queues: QueueStatus[];
  sinks: SinkState[];
  findings: Finding[];
  /** Redis keeps no history of depths, so these are this tab's own samples. `null` marks a time without any. */
  backlog: [time: number, size: number | null][];
}

export const watched = new Store<Polled<Watched>>({});

export function startWatching(): () => void {
  let examinedAt = Number.NEGATIVE_INFINITY;

  async function look(): Promise<number> {
    const last = watched.value.data;
    const isDoctorDue = last === undefined || outage.value !== undefined || Date.now() - examinedAt > DOCTOR_EVERY;
    const [info, held, schedules, { queues }, { sinks }, { findings }] = await Promise.all([
      get<Info>("info"),
      list<KeyLeases>("leases", { status: "held", limit: MAX_LISTED }),
      list<ScheduleState>("schedules", { limit: MAX_LISTED }),
      get<Pick<Watched, "queues">>("queues"),
      get<Pick<Watched, "sinks">>("sinks"),
      isDoctorDue ? get<Pick<Watched, "findings">>("doctor") : last,
    ]);
    if (isDoctorDue) examinedAt = Date.now();
    const time = Date.parse(info.time);
    setServiceTime(time);

    const backlog = last?.backlog.slice(-MAX_SAMPLES) ?? [];
    const lastSampleAt = backlog.at(-1)?.[0] ?? time;
    if (time - lastSampleAt > 10 * EVERY) backlog.push([lastSampleAt + 1, null]);
    backlog.push([time, queues.reduce((sum, { waiting, retrying }) => sum + waiting + retrying, 0)]);
    schedules.sort((a, b) => a.name.localeCompare(b.name));
    watched.set({ data: { info, held, schedules, queues, sinks, findings, backlog } });
    outage.set(undefined);
    return EVERY;
  }

  const stop = repeat(look, (error) => watched.set({ ...watched.value, error }));
  return () => {
    stop();
    watched.set({});
  };
}
