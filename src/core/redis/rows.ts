// Sends many values and answers for each: the part that push and publish share. Nothing is ever sent twice.
import { invalid, OnceguardError, overLimit, shown } from "../errors.js";
import { Refusal } from "./faults.js";
import type { Row } from "./types.js";

interface RowPlan<R extends Row> {
  valuesPerCommand: number;
  /** Wait for each reply before the next command. On a Cluster, a redirected command could be overtaken. */
  oneAtATime?: boolean;
  /** Whether a bad first row, or a failed first command, fails the whole call. */
  failFast: boolean;
  send(values: string[]): Promise<unknown>;
  /** The row for a value. `reply` is null if it failed. */
  row(request: unknown, reply: number | null): R;
}

/** In characters. Even at three bytes each, this stays under the 512 MB that Redis accepts. */
const MAX_VALUE = 128 * 1024 * 1024;
const MAX_COMMAND = 16 * 1024 * 1024;
const MAX_ROUND = { commands: 1024, characters: 1024 * 1024 };

/** A stretch of the input. Its bad values already have their rows, and are not among `values`. */
interface Batch {
  start: number;
  end: number;
  values: string[];
  characters: number;
}

/**
 * Commands go in pipelined rounds. The first goes alone, and a round has no more commands than have succeeded since the
 * last failure, which keeps down the number of rows whose outcome a fault leaves unknown.
 * A call that is cut short throws, and the error's `value` has a row for every input.
 */
export async function sendRows<R extends Row>(input: readonly string[], plan: RowPlan<R>): Promise<R[]> {
  if (!Array.isArray(input)) throw invalid(`The values must be an array of strings; got ${shown(input)}.`);
  // The caller may reuse its array while this call is under way.
  const values: unknown[] = input.slice();
  const rows = new Array<R>(values.length);
  let next = 0;
  let streak = plan.failFast ? 0 : MAX_ROUND.commands;
  let fatal: OnceguardError | undefined;

  function fail(position: number, { code, message, outcomeUnknown }: OnceguardError): void {
    rows[position] = { ...plan.row(values[position], null), isSuccess: false, message, code, outcomeUnknown };
  }

  function takeBatch(): Batch {
    const start = next;
    let count = 0;
    let characters = 0;
    for (; next < values.length && count < plan.valuesPerCommand && characters < MAX_COMMAND; next++) {
      const value = values[next];
      if (typeof value === "string" && value.length <= MAX_VALUE && value.isWellFormed()) {
        count++;
        characters += value.length;
      } else if (next === 0 && plan.failFast) throw badValue(value, "The first value");
      else fail(next, badValue(value, "The value"));
    }
    const span = values.slice(start, next) as string[];
    const good = count === span.length ? span : span.filter((_, offset) => !rows[start + offset]);
    return { start, end: next, values: good, characters };
  }

  function send({ start, end, values: sent }: Batch): Promise<void> {
    return plan.send(sent).then(
      (reply) => {
        streak++;
        for (let at = start; at < end; at++) rows[at] ??= plan.row(values[at], reply as number);
      },
      (error: OnceguardError) => {
        streak = 0;
        for (let at = start; at < end; at++) if (!rows[at]) fail(at, error);
        const isOwnFault = error instanceof Refusal ? error.code !== "AUTH_FAILED" : error.code === "TIMEOUT";
        if (!isOwnFault || (plan.failFast && start === 0)) fatal ??= error;
      },
    );
  }

  while (next < values.length && !fatal) {
    const round: Promise<void>[] = [];
    const commands = plan.oneAtATime ? 1 : Math.min(Math.max(streak, 1), MAX_ROUND.commands);
    for (let size = 0; next < values.length && round.length < commands && size < MAX_ROUND.characters; ) {
      const batch = takeBatch();
      size += batch.characters;
      if (batch.values.length > 0) round.push(send(batch));
    }
    await Promise.all(round);
  }
  if (!fatal) return rows;

  const notSent = new OnceguardError(fatal.code, "Not sent: the call had already failed.");
  while (next < values.length) fail(next++, notSent);
  const outcomeUnknown = rows.some((row) => row.outcomeUnknown);
  throw new OnceguardError(fatal.code, fatal.message, { value: rows, outcomeUnknown });
}

function badValue(value: unknown, row: string): OnceguardError {
  if (value instanceof Uint8Array) return invalid(`${row} is bytes, not UTF-8 text.`);
  if (typeof value !== "string") return invalid(`${row} must be a string; got ${shown(value)}.`);
  if (value.length <= MAX_VALUE) return invalid(`${row} is not valid Unicode text, so it cannot be stored exactly.`);
  return overLimit(row, value.length, "characters", MAX_VALUE);
}
