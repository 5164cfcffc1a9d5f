import type { Engine } from "../engine/engine.js";
import { invalid } from "../errors.js";
import { integer, optionsReader } from "../options.js";
import { isoTime } from "../time.js";
import { momentOf } from "./moment.js";
import { type AuditStream, decodeCursor, streamsOf } from "./stream.js";
import type { AuditTotals, AuditTotalsOptions } from "./types.js";

const readOptions = optionsReader("totals", { points: integer(60, { max: 1000 }) }, ["since", "until"]);

/** Every entry carries running totals, so a span's counts are the difference between the entries at its two ends. */
export async function readTotals(engine: Engine, options: AuditTotalsOptions): Promise<AuditTotals[]> {
  const { points } = readOptions(options);
  const since = momentOf(options?.since, "since");
  const until = momentOf(options.until ?? Date.now(), "until");
  if (until <= since) throw invalid("until must be later than since.");
  const edges = Array.from({ length: points + 1 }, (_, index) =>
    Math.round(since + ((until - since) * index) / points),
  );

  const streams = await streamsOf(engine);
  const series = await Promise.all(streams.map((stream) => totalsAt(stream, edges)));
  // Totals start again from nothing where Redis lost its data.
  const rise = (span: number, column: number): number =>
    series.reduce(
      (sum, totals) => sum + Math.max((totals[span + 1]?.[column] ?? 0) - (totals[span]?.[column] ?? 0), 0),
      0,
    );
  return edges.slice(0, -1).map((edge, span) => ({
    time: isoTime(edge),
    ran: rise(span, 0),
    stopped: rise(span, 1),
    failed: rise(span, 2),
  }));
}

async function totalsAt(stream: AuditStream, times: number[]): Promise<number[][]> {
  const [first, ...entries] = await Promise.all([stream.first(), ...times.map((time) => stream.last(time))]);
  // What was trimmed away is not known to belong to any span.
  const baseline = first === undefined || first.eventsBefore === 0 ? [0, 0, 0] : first.runningTotals;
  return entries.map((entry) => entry?.runningTotals ?? baseline);
}

export async function readLag(engine: Engine, after?: string): Promise<number> {
  const streams = await streamsOf(engine);
  const positions = after === undefined ? [] : decodeCursor(after, streams.length);
  const lags = streams.map(async (stream, index) => {
    const [end, position] = await Promise.all([stream.end(), positions[index] ?? stream.start()]);
    // The count starts again where Redis lost its data.
    return end.events >= position.events ? end.events - position.events : end.id > position.id ? end.events : 0;
  });
  return (await Promise.all(lags)).reduce((sum, lag) => sum + lag, 0);
}
