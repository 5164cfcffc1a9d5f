// What push and publish share: values in, a row for each out, one group in memory at a time.
import type { Command } from "commander";
import { type Guard, type Row, salvage } from "../../core/index.js";
import { checkedAddress, openGuard } from "../connection.js";
import { EXIT } from "../exit.js";
import { jsonLine, notice, remark, wantsJson, write } from "../output.js";
import { type InputValue, readValues } from "./read.js";

interface Sending<R extends Row> {
  send(guard: Guard, values: string[], failFast: boolean): Promise<R[]>;
  /** The closing line, from the number of values sent and the last row among them. */
  summary(count: string, last: R): string;
}

export function addInputFlags(command: Command): Command {
  return command
    .argument("[values...]", "without any, one for each line of standard input")
    .option("-z, --null", "input values end with NUL, and every other byte is kept")
    .option("--skip-empty", "leave out empty values");
}

export async function sendInput<R extends Row>(command: Command, given: string[], sending: Sending<R>): Promise<void> {
  checkedAddress(command);
  const flags = command.opts<{ null?: boolean; skipEmpty?: boolean }>();
  const groups = given.length > 0 ? [given] : readValues(process.stdin, flags.null === true);
  const unit = given.length > 0 || flags.null ? "Value" : "Line";
  let guard: Guard | undefined;
  let read = 0;
  let sent = 0;
  let last: R | undefined;

  const isWanted = (value: InputValue): boolean => value !== "" || !flags.skipEmpty;

  async function report(rows: R[], group: InputValue[]): Promise<void> {
    const successes = rows.filter((row) => row.isSuccess);
    sent += successes.length;
    last = successes.at(-1) ?? last;
    if (successes.length < rows.length) process.exitCode = EXIT.failed;
    if (wantsJson(command)) return write(rows.map(jsonRow).join(""));
    if (successes.length === rows.length) return;
    const numbers = group.flatMap((value, index) => (isWanted(value) ? read - group.length + index + 1 : []));
    for (const text of failures(rows, numbers, unit)) notice(text);
  }

  try {
    for await (const group of groups) {
      const values = (group as InputValue[]).filter(isWanted);
      read += group.length;
      if (values.length === 0) continue;
      const isFirst = guard === undefined;
      guard ??= await openGuard(command);
      const rows = await sending.send(guard, values as string[], isFirst).catch(async (error: unknown) => {
        const partial = salvage<R>(error);
        if (partial.length === 0) throw error;
        // Where nothing at all was sent, the error says everything.
        if (wantsJson(command) || !isFirst || partial.some((row) => row.outcomeUnknown) || partial[0]?.isSuccess) {
          await report(partial, group);
          notice(`Nothing after ${unit.toLowerCase()} ${read} was sent.`);
        }
        throw error;
      });
      await report(rows, group);
    }
  } finally {
    await guard?.close();
    if (last && !wantsJson(command)) remark(command, sending.summary(sent.toLocaleString("en"), last));
  }
}

function jsonRow(row: Row): string {
  return jsonLine(typeof row.request === "string" ? row : { ...row, request: String(row.request) });
}

/** One sentence for each run of rows that failed alike. */
function* failures(rows: Row[], numbers: number[], unit: string): Generator<string> {
  for (let first = 0, last = 0; first < rows.length; first = ++last) {
    const { isSuccess, message } = rows[first] as Row;
    while (rows[last + 1]?.message === message) last++;
    if (isSuccess) continue;
    yield `${first === last ? `${unit} ${numbers[first]}` : `${unit}s ${numbers[first]} to ${numbers[last]}`}: ${message}`;
  }
}
