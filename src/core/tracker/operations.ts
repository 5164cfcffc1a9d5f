// Runs a request: as one operation where an item's keys can be reached together, and as ordered operations across shards.

import { MAX_UNANSWERED } from "../engine/batcher.js";
import type { Engine } from "../engine/engine.js";
import { Params, type Result } from "../engine/operation.js";
import { Program } from "../engine/program.js";
import type { Store } from "../engine/store.js";
import type { Plan } from "./plan.js";
import { ENDINGS } from "./record.js";
import type { Request } from "./request.js";
import lua from "./tracker.lua";

const endingsLua = Object.entries(ENDINGS).map(([outcome, ending]) => `${outcome} = '${ending}'`);
const TRACKER = new Program(lua, { MAX_UNANSWERED, ENDINGS: `{ ${endingsLua.join(", ")} }` });

let operationCount = 0;

/** "#" and 15 digits. Receipts are kept for each client, so a rising number is unique enough. */
function nextToken(): string {
  return `#${100_000_000_000_000 + ++operationCount}`;
}

export interface Job {
  request: Request;
  plan: Plan;
  recordStart: string;
}

export type Answer = Pick<Result, "outcome" | "detail">;

export function recordOf({ recordStart }: Job, outcome: string): string {
  return recordStart + (ENDINGS[outcome] ?? "}");
}

function payloadOf({ request, recordStart }: Job): string {
  if (request.update !== undefined) return `${recordStart}\n${request.update.json}`;
  return request.action === "add" ? recordStart + ENDINGS.added : recordStart;
}

/** The other key of the item that the request depends on. */
function siblingOf({ action, stem, keySuffix }: Request): string | undefined {
  const suffix = action === "add" ? "completed" : action === "update" ? "in_progress" : keySuffix;
  return suffix === keySuffix ? undefined : stem + suffix;
}

export function runAtOnce(engine: Engine, store: Store, job: Job): Promise<Answer> {
  const { request, plan } = job;
  const { key } = request;
  const sibling = siblingOf(request);
  const operation = {
    key: `track:${key}`,
    token: nextToken(),
    params: plan.params,
    payload: payloadOf(job),
    touches: sibling === undefined ? [key] : [key, sibling],
    order: request.stem,
  };
  return engine.run(TRACKER, operation, store.partitionNear(key));
}

/**
 * `add` sets its key before it looks for `completed`, and `update` writes `completed` before it clears `in_progress`.
 * So an `add` that finds the way free because of an `update` is certain to see what that `update` wrote.
 */
export async function runInOrder(engine: Engine, store: Store, job: Job): Promise<Answer> {
  const { request, plan } = job;
  const payload = payloadOf(job);
  const { fields, startsWork } = plan.params;
  const run = (operation: string, key: string): Promise<Answer> => {
    const params = new Params({ ...fields, operation, alone: true }, startsWork && operation === fields.action);
    const part = { key: `track:${key}`, token: nextToken(), params, payload, touches: [key], order: request.stem };
    return engine.run(TRACKER, part, store.partitionNear(key));
  };

  const sibling = siblingOf(request);
  let answer = await run(fields.action, request.key);
  if (sibling !== undefined && request.action === "update") {
    // The outcome is recorded, and a hold that stays runs out.
    const cleared = await run("track.clear", sibling).catch(engine.warn);
    answer = { outcome: answer.outcome, detail: cleared?.detail };
  } else if (sibling !== undefined) {
    const undo = async (): Promise<unknown> =>
      answer.outcome === "added" && run("track.undo", request.key).catch(engine.warn);
    const completed = await run("track.check", sibling).catch(async (error: unknown) => {
      await undo();
      throw error;
    });
    if (completed.outcome === "found") {
      await undo();
      answer = { outcome: "duplicate", detail: completed.detail };
    }
  }

  await Promise.all([
    store.logEvent(`track:${request.key}`, fields, answer.outcome),
    engine.connection.callPipelined("PUBLISH", [plan.channel, recordOf(job, answer.outcome)]).catch(engine.warn),
  ]);
  return answer;
}
