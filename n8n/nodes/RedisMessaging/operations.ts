import type { IDataObject, IExecuteFunctions } from "n8n-workflow";
import { type Guard, type Row, salvage } from "../../../src/core/index.js";
import { eachSettled } from "../../shared/each-settled.js";
import { answered, type Result } from "../../shared/items.js";
import { identifier } from "../../shared/keys.js";
import { parameter } from "../../shared/parameter.js";
import { asText, received } from "./values.js";

type Side = "left" | "right";

/**
 * Publishes or pushes one value per item, in order. Once anything has been sent, a failure is a row that says so
 * rather than an error of the node: n8n drops the output of a node that fails, and with it the news of what was sent.
 */
export async function send(context: IExecuteFunctions, guard: Guard, operation: "publish" | "push"): Promise<Result[]> {
  const nameAt = identifier(context, operation === "push" ? "list" : "channel");
  const textAt = parameter<unknown>(context, "text", "");
  const wholeItem = context.getNodeParameter("send", 0) === "item";
  const { side, batchSize, sharded } = context.getNodeParameter("options", 0, {}) as {
    side?: Side;
    batchSize?: number;
    sharded?: boolean;
  };

  const targets = new Map<string, { index: number; value: string }[]>();
  for (const [index, { json }] of context.getInputData().entries()) {
    const [name, entry] = [String(nameAt(index)), { index, value: asText(wholeItem ? json : textAt(index)) }];
    if (!targets.get(name)?.push(entry)) targets.set(name, [entry]);
  }

  const results: Result[] = [];
  let failFast = true;
  for (const [name, entries] of targets) {
    const values = entries.map(({ value }) => value);
    const sending: Promise<Row[]> =
      operation === "push"
        ? guard.list(name).push(values, { side, batchSize, failFast })
        : guard.channel(name).publish(values, { sharded, failFast });
    const rows = await sending.catch((error) => {
      const partial = salvage<Row>(error);
      return partial.some(({ isSuccess }) => isSuccess || !failFast) ? partial : Promise.reject(error);
    });
    for (const [place, { index }] of entries.entries()) {
      results[index] = { status: "fulfilled", value: answered(rows[place] as Row) };
    }
    failFast = false;
  }
  const failed = results.filter((result) => result.status === "fulfilled" && !result.value.items[0]?.json.isSuccess);
  if (failed.length > 0) warn(context, `${failed.length} of the values failed. Their items have isSuccess: false.`);
  return results;
}

/** Removes values for each item. Values that are already out of Redis are always put out, followed by the error. */
export async function pop(context: IExecuteFunctions, guard: Guard): Promise<Result[]> {
  const listAt = identifier(context, "list");
  const results: Result[] = [];
  const maxAt = parameter<number>(context, "max");
  const optionsAt = parameter<{ side?: Side; parseJson?: boolean }>(context, "options", {});
  let removed = 0;
  for (const index of context.getInputData().keys()) {
    let values: string[];
    let fault: Error | undefined;
    let options: ReturnType<typeof optionsAt> = {};
    try {
      options = optionsAt(index);
      values = await guard.list(String(listAt(index))).pop({ side: options.side, max: maxAt(index) });
    } catch (error) {
      [values, fault] = [salvage(error), error as Error];
    }
    removed += values.length;
    if (fault && removed === 0) {
      results.push({ status: "rejected", reason: fault });
      if (!context.continueOnFail()) break;
      continue;
    }
    const items = values.map((value) => ({ json: received("value", value, options.parseJson) as IDataObject }));
    if (fault) items.push({ json: { error: fault.message } });
    results.push({ status: "fulfilled", value: { output: 0, items } });
  }
  return results;
}

export function deadLetters(context: IExecuteFunctions, guard: Guard, requeue: boolean): Promise<Result[]> {
  const listAt = identifier(context, "list");
  return eachSettled(context.getInputData(), async (_, index) => {
    const { deadLetters } = guard.list(String(listAt(index)));
    if (requeue) return answered(await deadLetters.requeue("all"));
    const { letters, cursor } = await deadLetters.list({ limit: 1000 });
    if (cursor) warn(context, `These are the oldest ${letters.length}. There are more.`);
    return { output: 0, items: letters.map((letter) => ({ json: { ...letter } })) };
  });
}

function warn(context: IExecuteFunctions, message: string): void {
  context.addExecutionHints({ message, type: "warning", location: "outputPane" });
}
