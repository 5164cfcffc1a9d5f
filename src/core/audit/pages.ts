// Reads the partitions' logs as one, in order of time.

import type { Engine } from "../engine/engine.js";
import { Lull } from "../engine/lull.js";
import { invalid, isTransient } from "../errors.js";
import { MAX_KEY_LENGTH } from "../key.js";
import { abortSignal, flag, optional, optionsReader, text } from "../options.js";
import { isoTime } from "../time.js";
import type { Entry } from "./entry.js";
import { eventPicker } from "./filter.js";
import { momentOf } from "./moment.js";
import { type AuditStream, beyond, decodeCursor, encodeCursor, type Position, streamsOf } from "./stream.js";
import type { AuditGap, AuditOptions, AuditPage } from "./types.js";

const FOLLOW_INTERVAL = 50;
const BYTES_PER_FETCH = 128 * 1024;
const MAX_ENTRIES_PER_FETCH = 500;

const readOptions = optionsReader(
  "audit",
  {
    prefix: optional(text(undefined, { max: MAX_KEY_LENGTH })),
    action: optional(text()),
    outcome: optional(text()),
    follow: flag(),
    newestFirst: flag(),
    after: optional(text(undefined, { max: 65_536 })),
  },
  ["key", "since", "until", "signal", "limit"],
);

/** A partition's log with a few entries read ahead. */
class Source {
  ahead: Entry[] = [];
  isDrained = false;
  private count = 32;

  constructor(
    readonly stream: AuditStream,
    public position: Position | undefined,
    private readonly bounds: { from: string; to: string; backwards: boolean },
  ) {}

  /** Takes its position from the oldest entries, which have to be fetched anyway. */
  async startAtOldest(): Promise<void> {
    await this.fill();
    const first = this.ahead.at(-1);
    this.position = first === undefined ? await this.stream.start() : { id: "0-0", events: first.eventsBefore };
  }

  async fill(): Promise<void> {
    if (this.ahead.length > 0 || this.isDrained) return;
    const { from, to, backwards } = this.bounds;
    const start = this.position === undefined ? from : beyond(this.position.id, backwards);
    const entries = await this.stream.range(start, to, this.count, backwards);
    this.isDrained = entries.length < this.count;
    // An entry holds from one event to over a hundred, so size the next fetch by this one.
    const bytes = entries.reduce((sum, entry) => sum + entry.size, 1);
    if (!this.isDrained) {
      this.count = Math.min(Math.ceil((entries.length * BYTES_PER_FETCH) / bytes), MAX_ENTRIES_PER_FETCH);
    }
    this.ahead = entries.reverse();
  }
}

/** Throws what reading with this filter would. */
export function checkFilter(filter: Pick<AuditOptions, "prefix" | "action" | "outcome">): void {
  readOptions(filter);
}

export async function* readPages(engine: Engine, options: AuditOptions = {}): AsyncGenerator<AuditPage> {
  const { follow, newestFirst, after, ...filter } = readOptions(options);
  const signal = abortSignal(options.signal);
  const pick = eventPicker({ ...filter, key: options.key });
  const since = options.since === undefined ? undefined : momentOf(options.since, "since");
  const until = options.until === undefined ? undefined : momentOf(options.until, "until");
  if (follow && (newestFirst || until !== undefined)) throw invalid("follow goes with neither newestFirst nor until.");

  const streams = await streamsOf(engine);
  const positions = after === undefined ? [] : decodeCursor(after, streams.length);
  const [oldest, newest] = [String(since ?? "-"), String(until ?? "+")];
  const bounds = newestFirst
    ? { from: newest, to: oldest, backwards: true }
    : { from: oldest, to: newest, backwards: false };
  // Reading forwards, every partition has a position from the start, so that any cursor can tell a later gap.
  const sources = streams.map((stream, index) => new Source(stream, positions[index], bounds));
  const place = async (source: Source): Promise<void> => {
    if (since !== undefined) source.position = await source.stream.start(since);
    else if (follow) source.position = await source.stream.end();
    else await source.startAtOldest();
  };
  if (!newestFirst) await Promise.all(sources.filter(({ position }) => position === undefined).map(place));
  if (after !== undefined && !newestFirst) yield* gapsOfEmptiedLogs(sources);

  let hasCaughtUp = false;
  const lull = follow ? new Lull(engine, engine.opened.partitions) : undefined;
  try {
    while (!signal?.aborted && !(follow && engine.isClosing)) {
      try {
        await Promise.all(sources.map((source) => source.fill()));
      } catch (error) {
        if (follow && engine.isClosing) return;
        if (!follow || !isTransient(error)) throw error;
        lull?.interrupt();
      }
      const page = takePage(sources, pick, newestFirst, since ?? 0);
      if (page !== undefined) {
        hasCaughtUp = false;
        yield page;
      } else if (lull !== undefined) {
        if (!hasCaughtUp) yield { events: [], cursor: cursorOf(sources) };
        hasCaughtUp = true;
        await lull.pause(FOLLOW_INTERVAL, signal);
        for (const source of sources) source.isDrained = false;
      } else return;
    }
  } finally {
    lull?.stop();
  }
}

/** A log that was trimmed to nothing has no next entry to reveal the gap. */
async function* gapsOfEmptiedLogs(sources: Source[]): AsyncGenerator<AuditPage> {
  const ends = await Promise.all(sources.map(async (source) => ({ source, end: await source.stream.end() })));
  for (const { source, end } of ends) {
    const missed = end.events - (source.position?.events ?? end.events);
    if (!end.isEmpty || missed <= 0) continue;
    source.position = end;
    yield { events: [], cursor: cursorOf(sources), gap: gapAt(end.id, source, missed) };
  }
}

function gapAt(entryId: string, source: Source, missed: number): AuditGap {
  const time = isoTime(Number.parseInt(entryId, 10));
  return { id: `${entryId}-${source.stream.partition}-gap`, time, ...(missed > 0 && { missed }) };
}

function cursorOf(sources: Source[]): string {
  return encodeCursor(sources.map((source) => source.position));
}

/** Merges entries until a source needs filling, since its next entry could be the earliest. A gap starts a new page. */
function takePage(
  sources: Source[],
  pick: ReturnType<typeof eventPicker>,
  backwards: boolean,
  since: number,
): AuditPage | undefined {
  let page: AuditPage | undefined;
  while (sources.every((source) => source.ahead.length > 0 || source.isDrained)) {
    let next: Source | undefined;
    let entry: Entry | undefined;
    for (const source of sources) {
      const candidate = source.ahead.at(-1);
      if (candidate && (!entry || (backwards ? candidate.time > entry.time : candidate.time < entry.time))) {
        [next, entry] = [source, candidate];
      }
    }
    if (next === undefined || entry === undefined) break;

    const missed = backwards ? 0 : entry.eventsBefore - (next.position?.events ?? 0);
    if (missed !== 0 && page !== undefined) break;
    page ??= { events: [], cursor: "", ...(missed !== 0 && { gap: gapAt(entry.id, next, missed) }) };
    const events = entry.time < since ? [] : pick(entry);
    page.events.push(...(backwards ? events.reverse() : events));
    next.ahead.pop();
    next.position = { id: entry.id, events: entry.eventsAfter };
  }
  return page && { ...page, cursor: cursorOf(sources) };
}
