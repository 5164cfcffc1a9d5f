import { type IExecuteFunctions, type INodeExecutionData, NodeOperationError } from "n8n-workflow";
import { formatDuration, type KeyPart, keyText, type OnceClaim, parseDuration } from "../../../src/core/index.js";
import type { Custody } from "../../shared/custody.js";
import { annotated, type Routed } from "../../shared/items.js";
import { hintAtTestKeys, type ScopeOptions, scopeOf, TEST_KEEP, usesTestKeys } from "../../shared/keys.js";
import { parameter } from "../../shared/parameter.js";
import { settleEnded } from "../../shared/parked.js";
import { DEFAULT_LEASE } from "../../shared/properties.js";
import { type OnceTicket, ticketName } from "../../shared/tickets.js";
import { keyReader } from "./key.js";

export interface Options extends ScopeOptions {
  details?: boolean;
  lease?: string;
  lenient?: boolean;
  remember?: boolean;
}
type Terms = Pick<OnceTicket, "key" | "lease" | "keep" | "onFailure" | "remember" | "lenient" | "origin">;
type Refusal = Exclude<OnceClaim, { status: "claimed" }>;
type Claim = { key: KeyPart } & ({ ticket: OnceTicket; attempt: number } | { refusal: Refusal });

async function claimOn(context: IExecuteFunctions, custody: Custody, terms: Terms): Promise<Claim> {
  const { guard, execution } = custody;
  const { key, lease, keep, onFailure } = terms;
  const claim = (): Promise<OnceClaim> => guard.once.claim(key, { lease, keep, onCrash: onFailure });
  let answer = await claim();
  if (answer.status === "running") {
    const state = await guard.once.inspect(key);
    if (state.status === "running" && (await settleEnded(context, guard, [state]))) answer = await claim();
  }
  const held = answer.status === "held" && custody.ledger.held?.[ticketName({ key })];
  if (held && held.fence === answer.fence) {
    // "Retry On Fail" must neither lift the hold nor turn the failure into a Duplicate. A person's Retry lifts it.
    if (held.execution === execution) throw new NodeOperationError(context.getNode(), held.error);
    await guard.once.reset(key, { fence: held.fence, status: "held" });
    answer = await claim();
  }
  const own = (key as KeyPart[]).at(-1) as KeyPart;
  if (answer.status !== "claimed") return { key: own, refusal: answer };
  const { token, fence, attempt } = answer;
  return { key: own, attempt, ticket: { ...terms, kind: "once", token, fence, execution } };
}

/** Claims the key of an input item, on the terms that the node's parameters set. */
export function claimer(context: IExecuteFunctions, custody: Custody): (index: number) => Promise<Claim> {
  const keyAt = keyReader(context);
  const keepAt = parameter<string>(
    context,
    context.getNodeParameter("keyFrom", 0) === "expression" ? "keep" : "keepContent",
  );
  const onFailureAt = parameter<string>(context, "onFailure");
  const optionsAt = parameter<Options>(context, "options", {});
  hintAtTestKeys(context, optionsAt(0), "Test keys are forgotten after a minute.");

  return async (index) => {
    const options = optionsAt(index);
    const onFailure = onFailureAt(index);
    if (onFailure !== "retry" && onFailure !== "hold") {
      throw new NodeOperationError(context.getNode(), 'Choose an answer to "If the Work Fails or Is Cancelled"');
    }
    const keep = parseDuration(keepAt(index), '"Remember For"');
    const test = usesTestKeys(context, options);
    return claimOn(context, custody, {
      key: [...scopeOf(context, options, test), await keyAt(index)],
      lease: formatDuration(parseDuration(options.lease ?? DEFAULT_LEASE, '"Crash Detection Time"')),
      keep: formatDuration(test ? Math.min(keep, parseDuration(TEST_KEEP)) : keep),
      // A test key that was held would wait for a person for ever.
      onFailure: test ? "retry" : onFailure,
      remember: options.remember ?? true,
      lenient: options.lenient,
    });
  };
}

/** The item as it leaves by the Duplicate output. */
export function refused(item: INodeExecutionData, key: KeyPart, refusal: Refusal): Routed {
  const { status, link = null, fence } = refusal;
  const earlier = status === "duplicate" && {
    result: refusal.value ?? null,
    finishedAt: refusal.finishedAt,
    ...(refusal.omitted && { omitted: refusal.omitted }),
  };
  return annotated(item, { status, key, ...earlier, link, fence }, 1);
}

/** "Retry execution" is a person's decision, so it takes over the hold that the failed execution left. */
export async function retake(context: IExecuteFunctions, custody: Custody, ticket: OnceTicket): Promise<OnceTicket> {
  const state = await custody.guard.once.inspect(ticket.key);
  if (state.status === "held" && state.fence === ticket.fence) {
    await custody.guard.once.reset(ticket.key, { fence: ticket.fence, status: "held" });
  }
  const claim = await claimOn(context, custody, ticket);
  if ("ticket" in claim) return claim.ticket;
  const { status, link } = claim.refusal;
  const fact = status === "duplicate" ? "has finished" : status === "running" ? "is working on" : "has failed on";
  throw new NodeOperationError(context.getNode(), `Not retried: another execution ${fact} ${keyText(claim.key)}`, {
    description: link,
  });
}
