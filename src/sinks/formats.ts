import Papa from "papaparse";
import type { AuditEvent } from "../core/index.js";
import { COLUMNS, cellText } from "./columns.js";

/** How events lie in a file. Every row ends in a line break, and begins with its event's id. */
export interface Format {
  /** What an empty file gets first. */
  header: string;
  rows(events: readonly AuditEvent[]): string;
  /** Finds the id at the start of a row. */
  id: RegExp;
  /** Whether a line break between quotes belongs to a value. */
  quotesLineBreaks: boolean;
  /** Why rows cannot be added to a file with this first line, if they cannot. */
  objectionTo(firstLine: string): string | undefined;
}

export const CSV_HEADER: string = `${COLUMNS.join(",")}\n`;

/** What a spreadsheet would run as a formula, with the full-width signs that some of them convert. */
const FORMULA = /^[=+\-@\t\r＝＋－＠]/;

export function csvRows(events: readonly AuditEvent[]): string {
  const rows = events.map((event) => COLUMNS.map((column) => cellText(event[column])));
  return rows.length === 0 ? "" : `${Papa.unparse(rows, { escapeFormulae: FORMULA, newline: "\n" })}\n`;
}

export const FORMATS = {
  jsonl: {
    header: "",
    rows: (events) => events.map((event) => `${JSON.stringify(event)}\n`).join(""),
    id: /^\{"id":"([^"]+)"/,
    quotesLineBreaks: false,
    objectionTo: (line) => (/^\{.*"action"\s*:/.test(line) ? undefined : "it does not hold audit events as JSON Lines"),
  },
  csv: {
    header: CSV_HEADER,
    rows: csvRows,
    id: /^([^,]+),/,
    quotesLineBreaks: true,
    objectionTo: (line) =>
      line.replace(/["\s]/g, "").toLowerCase() === COLUMNS.join(",")
        ? undefined
        : `its first line is not the header ${CSV_HEADER.trim()}`,
  },
} satisfies Record<string, Format>;
