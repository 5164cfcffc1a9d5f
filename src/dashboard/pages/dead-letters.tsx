import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { ActionButtons } from "../actions/confirm.js";
import { letterActions } from "../actions/queues.js";
import { getExact } from "../data/api.js";
import { addressOf, type PageProps } from "../data/place.js";
import { usePoll } from "../data/poll.js";
import { useStore } from "../data/store.js";
import type { Letter, LetterPage, QueueId } from "../data/types.js";
import { watched } from "../data/watch.js";
import { Empty, Facts, Loaded, Page, Panel } from "../ui/layout.js";
import { Content, Count, KeyLink, Label, Name } from "../ui/values.js";
import { featureName } from "../words/outcomes.js";
import { counted, visible } from "../words/text.js";
import { atText } from "../words/time.js";
import { deadLettersAddress } from "./queues.js";

const PAGE = 25;

export function DeadLettersPage({ params: { kind = "", name = "", after } }: PageProps): VNode {
  const queue = { kind, name } as QueueId;
  const depth = useStore(watched).data?.queues.find((each) => each.kind === kind && each.name === name);
  const page = usePoll(
    () => getExact<LetterPage>("dead-letters", { kind, name, after, limit: PAGE }),
    5000,
    deadLettersAddress(queue, after),
  );
  return (
    <Page
      title={visible(name)}
      heading={<Name text={name} />}
      about={
        <>
          {featureName(kind)} · <a href={addressOf("queues")}>All queues</a>
        </>
      }
    >
      {depth && (
        <section class="panel figures" aria-label="Depth">
          <Facts
            rows={{
              Waiting: <Count of={depth.waiting} />,
              "In flight": <Count of={depth.inFlight} />,
              Retrying: <Count of={depth.retrying} />,
              "Dead letters": <Count of={depth.dead} />,
            }}
          />
        </section>
      )}
      <Panel
        title="Dead letters"
        about="Oldest first"
        tools={page.data && page.data.total > 1 && <ActionButtons actions={letterActions(queue, page.data)} />}
      >
        <Loaded from={page}>
          {({ letters, cursor }) => (
            <>
              {letters.length === 0 && (
                <Empty icon="good" title={after ? "No more dead letters" : "No dead letters"}>
                  A delivery that runs out of attempts waits here, with its error, until you replay or discard it.
                </Empty>
              )}
              <ul class="letters">
                {letters.map((letter) => (
                  <LetterItem key={letter.id} letter={letter} queue={queue} />
                ))}
              </ul>
              {(after ?? cursor) && (
                <footer>
                  {after && <a href={deadLettersAddress(queue)}>First page</a>}
                  {cursor && <a href={deadLettersAddress(queue, cursor)}>Next page</a>}
                </footer>
              )}
            </>
          )}
        </Loaded>
      </Panel>
    </Page>
  );
}

function LetterItem({ letter, queue }: { letter: Letter; queue: QueueId }): VNode {
  const [isOpen, setOpen] = useState(false);
  const { id, error, attempts, failedAt, eventId, key, value, values, request } = letter;
  const title = eventId ?? (typeof key === "string" ? key : key === undefined ? undefined : JSON.stringify(key));
  const actions = letterActions(queue, { id }).map((action) => ({
    ...action,
    subject: title ?? value?.slice(0, 200) ?? id,
  }));
  return (
    <li>
      <div>
        {title === undefined ? <Name text={value?.slice(0, 200) ?? id} /> : <KeyLink text={title} />}
        <p class="alarm">
          <Label text={error.replace(/\s+/g, " ")} />
        </p>
        <details onToggle={(event) => setOpen(event.currentTarget.open)}>
          <summary>
            Gave up {atText(failedAt)}, after {counted(attempts, "attempt")}. Show its content
          </summary>
          {isOpen && <Content value={request ? requestText(request) : (values ?? value)} />}
        </details>
      </div>
      <ActionButtons actions={actions} />
    </li>
  );
}

function requestText({ method, headers, body, bodyBytes }: NonNullable<Letter["request"]>): string {
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
  const cut = new Blob([body]).size < bodyBytes ? `\n… of ${counted(bodyBytes, "byte")}` : "";
  return [method, ...lines, "", body + cut].join("\n");
}
