import { extname, resolve } from "node:path";
import { type ExportOptions, invalid, type SinkTarget, shown } from "../core/index.js";
import { FileTarget } from "./file.js";
import { FORMATS } from "./formats.js";
import { openAccount } from "./sheets/account.js";
import { SheetsTarget } from "./sheets/target.js";

/** A sink as a person declares it: a `file` or a `spreadsheet`, and which events it takes. */
export interface SinkSettings extends Pick<ExportOptions, "prefix" | "action" | "outcome" | "since" | "lease"> {
  /** What its position is kept under. Default: the file's absolute path, or "sheets:ID/TAB". */
  name?: string;
  file?: string;
  /** "jsonl" or "csv". Default: "csv" for a file that ends in .csv, else "jsonl". */
  format?: string;
  /** Its id, or its address as the browser shows it. */
  spreadsheet?: string;
  /** Default: the first. */
  tab?: string;
  /** The file with the service account's JSON key. Default: GOOGLE_APPLICATION_CREDENTIALS. */
  credentials?: string;
  /** Default "https://sheets.googleapis.com". */
  endpoint?: string;
}

interface DeclaredSink {
  name: string;
  target: SinkTarget;
  options: ExportOptions;
  check(): Promise<unknown>;
}

type Destination = Omit<DeclaredSink, "options">;

/** Throws if the file or the credentials are such that no export could begin. It writes and sends nothing. */
export async function checkDestination(settings: SinkSettings): Promise<void> {
  await declareSink(settings).check();
}

/** Opens nothing. */
export function declareSink(settings: SinkSettings): DeclaredSink {
  const { name, file, format, spreadsheet, tab, credentials, endpoint, ...options } = settings;
  const [ofFile, ofSheet] = [
    { file, format },
    { spreadsheet, tab, credentials, endpoint },
  ];
  if ((file === undefined) === (spreadsheet === undefined))
    throw invalid("Give a sink either a file or a spreadsheet.");
  for (const [option, value] of Object.entries({ ...ofFile, ...ofSheet })) {
    if (value === undefined) continue;
    if (typeof value !== "string" || value.trim() === "") throw invalid(`${option} must be text; got ${shown(value)}.`);
    if (option in (file === undefined ? ofFile : ofSheet)) {
      throw invalid(`${option} does not go with ${file === undefined ? "a spreadsheet" : "a file"}.`);
    }
  }
  const destination = file === undefined ? sheetOf(settings) : fileOf(file, format);
  return { ...destination, name: name ?? destination.name, options };
}

function formatOf(file: string): string {
  const extension = extname(file).toLowerCase();
  if (/^\.(xlsx?|ods|tsv)$/.test(extension)) {
    throw invalid(
      `file cannot be written as ${extension}. End its name in .csv, which spreadsheets open, or give a format.`,
    );
  }
  return extension === ".csv" ? "csv" : "jsonl";
}

function fileOf(file: string, format = formatOf(file)): Destination {
  const chosen = format.toLowerCase();
  if (chosen !== "csv" && chosen !== "jsonl") throw invalid(`format must be "jsonl" or "csv"; got ${shown(format)}.`);
  const target = new FileTarget(resolve(file), FORMATS[chosen]);
  return { name: resolve(file), target, check: () => target.check() };
}

function sheetOf({
  spreadsheet = "",
  tab,
  credentials,
  endpoint = "https://sheets.googleapis.com",
}: SinkSettings): Destination {
  const [, plainId, idInAddress] = /^([\w-]+)$|\/spreadsheets\/(?:u\/\d+\/)?d\/([\w-]+)/.exec(spreadsheet.trim()) ?? [];
  const spreadsheetId = plainId ?? idInAddress;
  if (spreadsheetId === undefined) {
    throw invalid(`spreadsheet must be the id or address of a Google spreadsheet; got ${shown(spreadsheet)}.`);
  }
  if (tab === undefined && /gid=[1-9]/.test(spreadsheet)) {
    throw invalid("spreadsheet is the address of a tab that may not be the first. Give that tab's name as well.");
  }
  const keyFile = credentials ?? process.env.GOOGLE_APPLICATION_CREDENTIALS;
  // Refused without being shown: a key pasted here would end up in "no such file".
  if (!keyFile || keyFile.includes("PRIVATE KEY")) {
    throw invalid(
      "credentials must be the path of a service account's JSON key, or set GOOGLE_APPLICATION_CREDENTIALS.",
    );
  }
  if (!/^https?:\/\//.test(endpoint) || !URL.canParse(endpoint)) throw invalid("endpoint must be an http(s) address.");
  return {
    name: `sheets:${spreadsheetId}${tab === undefined ? "" : `/${tab}`}`,
    target: new SheetsTarget({ spreadsheetId, tab, keyFile, endpoint: endpoint.replace(/\/+$/, "") }),
    check: () =>
      openAccount(keyFile).catch((error: NodeJS.ErrnoException) => {
        // Node's message has the path, which may be a key in base64.
        throw error.syscall ? invalid(`credentials must be a file that can be read (${error.code}).`) : error;
      }),
  };
}
