import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { get } from "../data/api.js";
import { isLagging } from "../data/concerns.js";
import { addressOf, type PageProps } from "../data/place.js";
import { usePoll } from "../data/poll.js";
import { useStore } from "../data/store.js";
import type { AuditTotals, SinkState } from "../data/types.js";
import { type Watched, watched } from "../data/watch.js";
import { Chart } from "../ui/chart.js";
import { Choices, Empty, Loaded, Page, Panel } from "../ui/layout.js";
import { Ago, Badge, Name, StateBadge } from "../ui/values.js";
import { capital, counted } from "../words/text.js";
import { now } from "../words/time.js";
import { Attention } from "./attention.js";

const MINUTE = 60_000;
const RANGES = [
  { id: "15m", name: "15 min", span: MINUTE / 2, points: 30 },
  { id: "1h", name: "1 hour", span: 2 * MINUTE, points: 30 },
  { id: "24h", name: "24 hours", span: 30 * MINUTE, points: 48 },
  { id: "7d", name: "7 days", span: 240 * MINUTE, points: 42 },
] as const;
type Range = (typeof RANGES)[number];

const SERIES = [
  { field: "ran", title: "Runs", about: "Work that finished", colour: "chart-ran" },
  {
    field: "stopped",
    title: "Duplicates stopped",
    about: "With busy locks and skipped ticks",
    colour: "chart-stopped",
  },
  { field: "failed", title: "Failures", about: "With crashes and dead letters", colour: "chart-failed" },
] as const;

/** The spans are aligned to the clock, so that a bar keeps its height from one poll to the next. */
async function readTotals({ span, points }: Range): Promise<AuditTotals[]> {
  const until = Math.ceil(now() / span) * span;
  return (await get<{ points: AuditTotals[] }>("audit/totals", { since: until - span * points, until, points })).points;
}

export function OverviewPage({ params }: PageProps): VNode {
  const range = RANGES.find(({ id }) => id === params.range) ?? RANGES[1];
  const totals = usePoll(() => readTotals(range), 10_000, range.id);
  return (
    <Page title="Overview">
      <Loaded from={useStore(watched)}>
        {(data) => (
          <>
            <Attention {...data} />
            <header class="section-head">
              <h2>Activity</h2>
              <Choices
                label="Time range"
                chosen={range.id}
                links={RANGES.map(({ id, name }) => [id, name, addressOf("", { range: id })])}
              />
            </header>
            <div class="charts">
              <Loaded from={totals}>
                {(points) => <Activity totals={points} range={range} backlog={data.backlog} />}
              </Loaded>
            </div>
            <div class="pair">
              <Panel title="Redis">
                <ul class="checks">
                  {data.findings.map(({ check, level, summary }) => (
                    <li key={check}>
                      <strong>{capital(check)}</strong>
                      <span>{summary}</span>
                      <StateBadge status={level} />
                    </li>
                  ))}
                </ul>
              </Panel>
              <Sinks sinks={data.sinks} />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Activity({
  totals,
  range,
  backlog,
}: {
  totals: AuditTotals[];
  range: Range;
  backlog: Watched["backlog"];
}): VNode {
  const isQuiet = totals.every(({ ran, stopped, failed }) => ran + stopped + failed === 0);
  const charts = useMemo(
    () =>
      SERIES.map(({ field, ...series }) => (
        <Chart
          key={field}
          {...series}
          span={range.span}
          figure={totals.reduce((sum, point) => sum + point[field], 0)}
          points={totals.map((point) => [Date.parse(point.time), point[field]])}
        />
      )),
    [totals],
  );
  return (
    <>
      {isQuiet && (
        <div class="panel">
          <Empty icon="overview" title="Nothing has run in this time" command="onceguard once demo -- date">
            Work shows up here from n8n, the library, the API and the command line, if they use this Redis and
            namespace. To try it, run this twice:
          </Empty>
        </div>
      )}
      {charts}
      <Chart
        title="Backlog"
        about="Sampled while this tab is open"
        colour="chart-backlog"
        figure={backlog.at(-1)?.[1] ?? 0}
        points={backlog}
      />
    </>
  );
}

function Sinks({ sinks }: Pick<Watched, "sinks">): VNode {
  const badgeOf = (sink: SinkState): VNode => {
    if (sink.lastError) return <Badge tone="bad" label="Failing" />;
    if (isLagging(sink)) return <Badge tone="warning" label="Behind" />;
    return sink.exporter ? <Badge tone="active" label="Exporting" /> : <Badge tone="plain" label="Idle" />;
  };
  return (
    <Panel title="Audit sinks">
      {sinks.length === 0 ? (
        <Empty icon="download" title="The audit log is not exported" command="onceguard audit export --help">
          Redis keeps only its recent part. A sink copies it to a file or a Google Sheet.
        </Empty>
      ) : (
        <ul class="checks">
          {sinks.map((sink) => (
            <li key={sink.name}>
              <Name text={sink.name} />
              <span>
                {counted(sink.exported, "row")} written
                {sink.lastExportAt && (
                  <>
                    , last <Ago at={sink.lastExportAt} />
                  </>
                )}
                .{sink.lag > 0 && ` ${counted(sink.lag, "event")} behind.`}
                {sink.missed > 0 && ` ${counted(sink.missed, "event")} trimmed before export.`}
              </span>
              {badgeOf(sink)}
            </li>
          ))}
        </ul>
      )}
    </Panel>
  );
}
