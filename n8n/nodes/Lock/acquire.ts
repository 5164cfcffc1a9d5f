import { type IExecuteFunctions, NodeOperationError } from "n8n-workflow";
import { formatDuration, type KeyPart, keyText, type LockState, parseDuration } from "../../../src/core/index.js";
import type { Custody } from "../../shared/custody.js";
import { eachSettled } from "../../shared/each-settled.js";
import { liveData } from "../../shared/engine.js";
import { annotated, passed, type Result } from "../../shared/items.js";
import { hintAtTestKeys, identifier, type ScopeOptions, scopeOf, usesTestKeys } from "../../shared/keys.js";
import { parameter } from "../../shared/parameter.js";
import { settleEnded } from "../../shared/parked.js";
import { DEFAULT_LEASE } from "../../shared/properties.js";
import { type LockTicket, ledgersOf, ticketName } from "../../shared/tickets.js";

type Terms = Pick<LockTicket, "key" | "lease" | "limit" | "wait">;

/** The lock's state, with its first holder's details at the top for the common case of one. */
export function described(key: KeyPart, { status, holders, waiting }: LockState): object {
  const { progress = null, link = null, fence = null } = holders[0] ?? {};
  return { key, status, progress, link, fence, waiting, holders };
}

/** Whether another node of this execution is among the holders. */
function heldHere(context: IExecuteFunctions, { key }: Terms, { holders }: LockState): boolean {
  return [...ledgersOf(liveData(context)).values()].some(({ tickets }) => {
    const ticket = tickets[ticketName({ key })];
    const isOurs = ticket?.kind === "lock" && ticket.execution === context.getExecutionId();
    return isOurs && holders.some(({ fence }) => fence === ticket.fence);
  });
}

/**
 * Gives a ticket, the state of the lock that was busy, or nothing if the execution has the lock already. `since` is when
 * the node began to wait.
 */
async function claim(
  context: IExecuteFunctions,
  custody: Custody,
  terms: Terms,
  since: number,
): Promise<LockTicket | LockState | undefined> {
  const { guard, execution } = custody;
  const { key, lease, limit } = terms;
  const signal = context.getExecutionCancelSignal();
  let answer = await guard.lock.claim(key, { lease, limit });
  if (answer.status === "busy") {
    const state = await guard.lock.inspect(key);
    if (heldHere(context, terms, state)) return undefined;
    const freed = await settleEnded(context, guard, state.holders);
    const wait = Math.max(Math.round(since + parseDuration(terms.wait) - performance.now()), 0);
    if (!freed && wait === 0) return state;
    answer = await guard.lock.claim(key, { lease, limit, wait: formatDuration(wait), signal });
  }
  if (answer.status === "busy") return guard.lock.inspect(key);
  return { ...terms, kind: "lock", token: answer.token, fence: answer.fence, execution };
}

/** A lock belongs to the execution, so all its items with one key pass or are turned away together. */
export async function acquire(
  context: IExecuteFunctions,
  custody: Custody,
  take: (ticket: LockTicket) => void,
): Promise<Result[]> {
  const keyAt = identifier(context, "key");
  const whenBusyAt = parameter<string>(context, "whenBusy");
  const waitAt = parameter<string>(context, "wait", "0s");
  const limitAt = parameter<number>(context, "holders");
  const optionsAt = parameter<ScopeOptions & { lease?: string }>(context, "options", {});
  hintAtTestKeys(context, optionsAt(0));

  const wanted = new Map<string, Terms>();
  const keys = await eachSettled(context.getInputData(), async (_, index) => {
    const options = optionsAt(index);
    const key = [...scopeOf(context, options, usesTestKeys(context, options)), keyAt(index)];
    const wait = formatDuration(whenBusyAt(index) === "wait" ? parseDuration(waitAt(index), '"Wait at Most"') : 0);
    const name = ticketName({ key });
    if (!custody.holds(name))
      wanted.set(name, { key, wait, lease: options.lease ?? DEFAULT_LEASE, limit: limitAt(index) });
    return key;
  });

  // Executions that wait take their keys one by one in the same order, so that none waits for another in a circle.
  const since = performance.now();
  const busy = new Map<string, Promise<LockState | undefined>>();
  for (const [name, terms] of [...wanted].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const claiming = claim(context, custody, terms, since).then((got) =>
      got && "token" in got ? void take(got) : got,
    );
    busy.set(name, claiming);
    const settled = claiming.catch(() => undefined);
    if (terms.wait !== "0s") await settled;
  }

  return eachSettled(context.getInputData(), async (item, index) => {
    const key = keys[index] as (typeof keys)[number];
    if (key.status === "rejected") throw key.reason;
    const state = await busy.get(ticketName({ key: key.value }));
    if (!state) return passed(item);
    return annotated(item, { ...described(key.value.at(-1) as KeyPart, state), status: "busy" }, 1);
  });
}

export async function retake(
  context: IExecuteFunctions,
  custody: Custody,
  ticket: LockTicket,
): Promise<LockTicket | undefined> {
  const got = await claim(context, custody, ticket, performance.now());
  if (!got || "token" in got) return got;
  throw new NodeOperationError(context.getNode(), `Not retried: the lock ${keyText(ticket.key)} is taken`, {
    description: got.holders[0]?.link,
  });
}
