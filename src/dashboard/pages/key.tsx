import type { VNode } from "preact";
import { resetRun, scheduleActions } from "../actions/schedules.js";
import { type FeedState, useFeed } from "../data/feed.js";
import { addressOf, type PageProps } from "../data/place.js";
import type { AuditEvent, ScheduleState } from "../data/types.js";
import { FeedFrame } from "../ui/events.js";
import { Icon } from "../ui/icon.js";
import { Empty, Loaded, Page, Panel } from "../ui/layout.js";
import { Actor, Label, Name, RunLink, Time } from "../ui/values.js";
import { eventWording, featureName, featureOf } from "../words/outcomes.js";
import { counted, visible } from "../words/text.js";
import { atText } from "../words/time.js";
import { scheduleWording, timingOf } from "./schedules.js";
import { type Decided, LeaseFacts, useKeyStatus, Verdict, Verdicts } from "./verdict.js";

export function KeyPage({ params: { key = "" } }: PageProps): VNode {
  const status = useKeyStatus(key);
  const [state, feed] = useFeed({ key });
  const empty = (
    <Empty icon="audit" title="The audit log has nothing on this key">
      It never reached a guard, or its events have been trimmed.{" "}
      <a href={addressOf("search", { q: key })}>Search for keys that begin like it</a>.
    </Empty>
  );
  return (
    <Page title={visible(key)} heading={<Name text={key} />}>
      <Loaded from={status}>
        {(data) => (
          <>
            <Verdicts text={key} status={data} />
            {data.schedule.status === "absent" ? (
              <Stateless status={data} feed={state} />
            ) : (
              <ScheduleVerdict schedule={data.schedule} />
            )}
            <Panel title="Timeline" about="Newest first">
              <FeedFrame state={state} feed={feed} empty={empty}>
                {(events) => <Timeline events={events} status={data} />}
              </FeedFrame>
            </Panel>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function ScheduleVerdict({ schedule }: { schedule: ScheduleState }): VNode {
  const { name, run, nextTick, skipped } = schedule;
  const { tone, label } = scheduleWording(schedule);
  const next = `${timingOf(schedule)}. ${nextTick ? `The next tick is due ${atText(nextTick)}.` : ""} ${counted(skipped, "tick")} skipped so far.`;
  const actions = [...(run?.status === "running" ? [resetRun(name, run)] : []), ...scheduleActions(schedule)];
  return (
    <Verdict tone={tone} title={`Schedule: ${label.toLowerCase()}`} next={next} actions={actions}>
      {run && <LeaseFacts lease={run} />}
    </Verdict>
  );
}

/** A tracker's item or a route's event has no state but its last event. */
function Stateless({ status: { once, lock }, feed }: { status: Decided; feed: FeedState }): VNode | null {
  const last = feed.events?.[0];
  if (once.status !== "free" || lock.holders.length > 0) return null;
  if (last === undefined || featureOf(last.action) === "once") {
    const isLooking = last === undefined && feed.past !== "whole";
    const next = isLooking
      ? "Only the timeline can tell of a webhook or a tracker's item, and it is not read to its end yet."
      : "The next caller with this key runs the work.";
    return <Verdict tone="plain" title="No run is remembered" next={next} />;
  }
  const { tone, label, reason } = eventWording(last);
  const next = `${featureName(last.action)}${reason && `: ${reason}`}. This is the key's latest event.`;
  return <Verdict tone={tone} title={`${label} ${atText(last.time)}`} next={<Label text={next} />} />;
}

/** The run that an event was turned away for. A refusal carries that run's fence. */
function causeOf(
  event: AuditEvent,
  events: AuditEvent[],
  { once }: Decided,
): { time: string; link?: string | undefined } | undefined {
  if (event.fence === undefined || eventWording(event).tone !== "skipped") return undefined;
  const isFinished = event.outcome === "duplicate";
  const wanted = isFinished ? ["completed", "marked-done"] : ["claimed", "recovered"];
  const cause = events.find(({ fence, outcome }) => fence === event.fence && wanted.includes(outcome));
  if (cause !== undefined) return cause;
  if (once.status === "free" || once.fence !== event.fence) return undefined;
  return { time: isFinished && "finishedAt" in once ? once.finishedAt : once.startedAt, link: once.link };
}

function Timeline({ events, status }: { events: AuditEvent[]; status: Decided }): VNode {
  const entries = events.map((event) => {
    const { tone, label, reason } = eventWording(event);
    const cause = causeOf(event, events, status);
    return (
      <li key={event.id}>
        <Time at={event.time} />
        <span class={`mark ${tone}`}>
          <Icon name={tone} />
        </span>
        <div>
          <p>
            <strong>{label}</strong>
            {reason && <Label text={`: ${reason}`} />}
            {cause && `${event.outcome === "duplicate" ? "" : "; it started"} ${atText(cause.time)}`}
            {cause?.link && (
              <>
                {" "}
                in <RunLink link={cause.link} />
              </>
            )}
          </p>
          <p class="by">
            {featureName(event.action)}
            {(event.who ?? event.link) && (
              <>
                {" "}
                · <Actor {...event} />
              </>
            )}
          </p>
        </div>
      </li>
    );
  });
  return <ol class="timeline">{entries}</ol>;
}
