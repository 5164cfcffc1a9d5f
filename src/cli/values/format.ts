import { type Command, Option } from "commander";
import { harmless, jsonLine, remark, wantsJson } from "../output.js";

export const nullOutput = (): Option =>
  new Option("-z, --null", "end each value with NUL, for values that hold line breaks").conflicts("json");

/** How the command's flags say that a value is printed. `record` stands for it under --json. */
export function valueFormat(command: Command): (value: string, record: object) => string {
  if (wantsJson(command)) return (_, record) => jsonLine(record);
  if (command.opts().null) return (value) => `${value}\0`;
  if (process.stdout.isTTY) return (value) => `${harmless(value)}\n`;
  let hasWarned = false;
  return (value) => {
    if (!hasWarned && (value.includes("\n") || value.includes("\r"))) {
      hasWarned = true;
      remark(command, "A value holds a line break, so it reads as several. Use --null or --json to tell them apart.");
    }
    return `${value}\n`;
  };
}
