// Every change goes through one dialog, which says what will happen first. An action is made from what the operator
// saw when they pressed its button, fence and status included, and no later poll alters it.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { noted, post } from "../data/api.js";
import { place } from "../data/place.js";
import { refresh } from "../data/poll.js";
import { remembered, Store, useStore } from "../data/store.js";
import { watched } from "../data/watch.js";
import { Icon } from "../ui/icon.js";
import { Note } from "../ui/layout.js";
import { Name } from "../ui/values.js";

export interface Answer {
  status?: string;
  count?: number;
}

export interface Action {
  /** On the button that opens the dialog, and on the one that confirms. */
  verb: string;
  question: string;
  subject: string;
  effect: ComponentChildren;
  /** What could go wrong. */
  risk?: string | undefined;
  isDestructive?: boolean;
  path: string;
  body: object;
  /** What to say afterwards. */
  done: string | ((answer: Answer) => string);
}

const NOT_DONE = new Map([
  ["changed", "Nothing was changed: it is no longer as you saw it. Close this and look again."],
  ["absent", "Nothing was changed: it has ended or was removed since you looked."],
  ["running", "Nothing was changed: it is running now."],
  ["held", "Nothing was changed: it is held. Reset it first."],
  ["busy", "Nothing was changed: a process is using it."],
]);

/** A new object at each press. A dialog reports its closing late, perhaps after the next has been asked for. */
const asked = new Store<Action | undefined>(undefined);
const operator = remembered("name");
const toast = new Store<{ text: string } | undefined>(undefined);
place.subscribe(() => asked.set(undefined));

export function ActionButtons({ actions }: { actions: Action[] }): VNode {
  return (
    <span class="tools">
      {actions.map((action) => (
        <button key={action.verb} type="button" aria-haspopup="dialog" onClick={() => asked.set({ ...action })}>
          {action.verb}
        </button>
      ))}
    </span>
  );
}

export function Confirmation(): VNode {
  const action = useStore(asked);
  const message = useStore(toast);
  useEffect(() => {
    const timer = setTimeout(() => toast.set(undefined), 6000);
    return () => clearTimeout(timer);
  }, [message]);
  return (
    <>
      {action && <Dialog key={action} action={action} />}
      <div class="toast" role="status">
        {message && (
          <p>
            <Icon name="good" />
            {message.text}
          </p>
        )}
      </div>
    </>
  );
}

function Dialog({ action }: { action: Action }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const name = useStore(operator);
  const namespace = useStore(watched).data?.info.namespace;
  const [isSending, setSending] = useState(false);
  const [failure, setFailure] = useState<string | undefined>(undefined);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (isSending || failure) return;
    setSending(true);
    try {
      const who = name.trim() ? `dashboard: ${name.trim()}` : "dashboard";
      const answer = await post<Answer>(action.path, { ...action.body, who });
      const refusal = NOT_DONE.get(answer.count === 0 ? "absent" : (answer.status ?? ""));
      setFailure(refusal);
      if (refusal === undefined) {
        toast.set({ text: typeof action.done === "string" ? action.done : action.done(answer) });
        dialog.current?.close();
      }
    } catch (thrown) {
      const { message, outcomeUnknown } = noted(thrown);
      setFailure(
        outcomeUnknown ? `${message} This may have taken effect all the same: look before you try again.` : message,
      );
    }
    setSending(false);
    refresh();
  }

  return (
    <dialog
      ref={dialog}
      aria-labelledby="question"
      aria-describedby="effect"
      onClose={() => asked.value === action && asked.set(undefined)}
    >
      <form onSubmit={submit}>
        <h2 id="question">{action.question}</h2>
        <p class="subject">
          <Name text={action.subject} />
          {namespace && <small>In namespace {namespace}</small>}
        </p>
        <div id="effect">
          <p>{action.effect}</p>
          {action.risk && <Note tone="warning">{action.risk}</Note>}
        </div>
        <label>
          Your name, for the audit log
          <input
            value={name}
            maxLength={80}
            placeholder="Optional"
            onInput={(event) => operator.set(event.currentTarget.value)}
          />
        </label>
        {failure && <Note tone="bad">{failure}</Note>}
        <div class="tools">
          <button type="button" autofocus onClick={() => dialog.current?.close()}>
            {failure ? "Close" : "Cancel"}
          </button>
          {!failure && (
            <button type="submit" class={action.isDestructive ? "danger" : "primary"} aria-disabled={isSending}>
              {action.verb}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}
