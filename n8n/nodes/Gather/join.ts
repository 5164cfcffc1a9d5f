import { deepCopy, type IExecuteFunctions, NodeOperationError } from "n8n-workflow";
import { type GatherJoinOptions, type KeyPart, keyText, parseDuration, timerDelay } from "../../../src/core/index.js";
import type { Custody } from "../../shared/custody.js";
import { eachSettled } from "../../shared/each-settled.js";
import { runIndex } from "../../shared/engine.js";
import { annotated, passed, type Result } from "../../shared/items.js";
import { hintAtTestKeys, identifier, type ScopeOptions, scopeOf, TEST_KEEP, usesTestKeys } from "../../shared/keys.js";
import { parameter } from "../../shared/parameter.js";
import { settleAllEnded } from "../../shared/parked.js";
import { DEFAULT_LEASE } from "../../shared/properties.js";
import { type QueueTicket, ticketName } from "../../shared/tickets.js";

interface Options extends ScopeOptions, Pick<GatherJoinOptions, "lease" | "maxWait" | "maxItems" | "maxAttempts"> {
  giveUp?: string;
  lenient?: boolean;
  id?: unknown;
  value?: unknown;
}

/** An execution's items for one key travel as one value. Apart, one could wait for a batch that another is holding. */
interface Share {
  key: KeyPart;
  /** The first of the items, whose parameters count. */
  index: number;
  quiet: string;
  options: Options;
  values: unknown[];
  ids: KeyPart[];
}

/** Resolves to the batch if this execution is the one to go on with it. */
async function claim(
  context: IExecuteFunctions,
  custody: Custody,
  { key, quiet, options, values, ids }: Share,
): Promise<{ ticket: QueueTicket; batch: object } | undefined> {
  const { lease = DEFAULT_LEASE, maxWait, maxItems, maxAttempts, giveUp = "10m" } = options;
  const test = usesTestKeys(context, options);
  // Two Gather nodes of one workflow collect different things, even under one key.
  const own = options.sharedName === undefined ? [context.getExecuteData().node.id] : [];
  const queue = [...scopeOf(context, options, test), ...own].join("/");
  if (custody.holds(ticketName({ key: [queue, key] }))) {
    throw new NodeOperationError(context.getNode(), `This execution already has a batch for ${keyText(key)}`);
  }

  const burst = Math.max(
    parseDuration(quiet, '"Go On When Quiet For"'),
    parseDuration(maxWait ?? "1m", '"Longest Burst"'),
  );
  const late = AbortSignal.timeout(timerDelay(burst + parseDuration(giveUp, '"Give Up After"')));
  const signal = AbortSignal.any([late, context.getExecutionCancelSignal() ?? late]);
  // Waiting this long, the key's last batch may be with an execution that failed after a Wait, unseen.
  const overdue = setTimeout(() => settleAllEnded(context, custody.guard, "gather").catch(() => {}), burst + 1000);
  const identity = ids.length > 0 ? { id: ids } : {};
  // A test batch that failed would come back in place of the next test's.
  const terms = test ? { keep: TEST_KEEP, maxAttempts: 1 } : { maxAttempts };
  const answer = await custody.guard
    .gather<unknown[]>(queue)
    .claim(key, values, { quiet, maxWait, maxItems, lease, signal, ...identity, ...terms })
    .catch((error) => {
      const message = `Gave up waiting for the execution that has the last batch of ${keyText(key)}`;
      const description = "The message is kept, and will be handed to a later execution with this key.";
      return Promise.reject(late.aborted ? new NodeOperationError(context.getNode(), message, { description }) : error);
    })
    .finally(() => clearTimeout(overdue));
  if (answer.status === "merged") return undefined;

  const { token, fence, attempt } = answer;
  const ticket = {
    kind: "gather",
    queue,
    key: [queue, key],
    token,
    fence,
    lease,
    lenient: options.lenient,
    execution: custody.execution,
  } as const;
  return { ticket, batch: { key, values: answer.values.flat(), attempt } };
}

export async function join(
  context: IExecuteFunctions,
  custody: Custody,
  take: (ticket: QueueTicket) => void,
): Promise<Result[]> {
  const items = context.getInputData();
  const given = context.getNodeParameter("options", 0, {}, { rawExpressions: true }) as Options;
  const keyAt = identifier(context, "key");
  const idAt = "id" in given ? identifier(context, "options.id") : undefined;
  const quietAt = parameter<string>(context, "quiet");
  const optionsAt = parameter<Options>(context, "options", {});
  hintAtTestKeys(context, given);

  const shares = new Map<string, Share>();
  const shareOf = await eachSettled(items, async ({ json }, index) => {
    const [key, id, options] = [keyAt(index), idAt?.(index), optionsAt(index)];
    const share = shares.get(keyText(key)) ?? {
      key,
      index,
      quiet: String(quietAt(index)),
      options,
      values: [],
      ids: [],
    };
    shares.set(keyText(key), share);
    share.values.push("value" in given ? deepCopy(options.value ?? null) : deepCopy(json));
    if (id !== undefined) share.ids.push(id);
    return share;
  });
  // Nothing is added if the node is going to fail.
  const invalid = shareOf.find(({ status }) => status === "rejected");
  if (invalid?.status === "rejected" && !context.continueOnFail()) throw invalid.reason;

  const claims = new Map<Share, ReturnType<typeof claim>>();
  for (const share of shares.values()) {
    const claiming = claim(context, custody, share).then((got) => {
      if (got) take(got.ticket);
      return got;
    });
    claims.set(share, claiming);
  }
  const won = (await Promise.allSettled(claims.values())).flatMap(
    (got) => (got.status === "fulfilled" && got.value) || [],
  );
  // With test keys there is no second attempt, so a setback would only leave a dead letter.
  if (!usesTestKeys(context, given))
    for (const [index, { ticket }] of won.entries()) ticket.origin = [runIndex(context), index];

  return eachSettled(items, async (item, index) => {
    const share = shareOf[index] as (typeof shareOf)[number];
    if (share.status === "rejected") throw share.reason;
    const got = await claims.get(share.value);
    if (got && share.value.index === index) return passed({ json: { ...got.batch } });
    return annotated(item, { status: "merged", key: share.value.key }, 1);
  });
}
