import type { Command } from "commander";
import { type ExportProgress, invalid, type SinkState } from "../../core/index.js";
import { withGuard } from "../connection.js";
import { EXIT } from "../exit.js";
import { examples } from "../help.js";
import { notice, printJson, progressLine, remark, wantsJson } from "../output.js";
import { onStopSignal } from "../stopping.js";
import { printListing } from "../table.js";

const SETTINGS = "name format spreadsheet tab credentials endpoint prefix action outcome since lease".split(" ");
/** Flags of `audit` that the parser also accepts after `export`. */
const READING_ONLY = { key: "--key", until: "--until", newestFirst: "--newest-first", limit: "--limit" };

export function addExport(audit: Command): void {
  audit
    .command("export")
    .description("Add the events that are new since the last export to a file or a Google spreadsheet")
    .argument("[file]", "CSV if it ends in .csv, else JSON Lines")
    .option("--format <name>", "jsonl or csv, whatever the file is called")
    .option("--spreadsheet <id>", "a spreadsheet's id or address, instead of a file")
    .option("--tab <name>", "its tab (default: the first)")
    .option("--credentials <file>", "a service account's JSON key (env: GOOGLE_APPLICATION_CREDENTIALS)")
    .option("--endpoint <url>", "where the Sheets API is, if not at Google's address")
    .option("--name <name>", "what the position is kept under (default: the file or spreadsheet)")
    .option("--prefix <text>", "only keys that begin with this")
    .option("--action <name>", "only this action (once.claim) or feature (once)")
    .option("--outcome <name>", "only this outcome, such as duplicate")
    .option("--since <time>", "where the first export starts (default: the oldest event)")
    .option("-f, --follow", "go on with new events until stopped")
    .option("--lease <duration>", "how long a crashed export blocks the next (default: 10s)")
    .option("--retry-for <duration>", "without --follow, how long to wait out an outage (default: 3m)")
    .addHelpText(
      "after",
      examples(
        ["From cron: add what is new", "onceguard audit export /var/log/onceguard/audit.jsonl"],
        ["Keep a sheet up to date", "onceguard audit export --spreadsheet 1BxiM… --credentials key.json --follow"],
      ),
    )
    .action(runExport);
}

export function addSinks(audit: Command): void {
  audit
    .command("sinks")
    .description("Show how far each export has come")
    .option("--remove <name>", "forget a sink's position, so that its next export starts afresh")
    .action(({ remove }: { remove?: string }, command: Command) =>
      withGuard(command, async (guard) => {
        if (remove === undefined) return printSinks(await guard.audit.sinks(), command);
        const { status } = await guard.audit.sink(remove).remove();
        if (wantsJson(command)) await printJson({ status });
        if (status === "removed") return remark(command, `Removed ${remove}.`);
        notice(status === "busy" ? `Stop the export to ${remove} first.` : `There is no sink named ${remove}.`);
        process.exitCode = status === "busy" ? EXIT.tryLater : EXIT.failed;
      }),
    );
}

async function runExport(file: string | undefined, _flags: unknown, command: Command): Promise<void> {
  const flags = command.optsWithGlobals();
  for (const [name, flag] of Object.entries(READING_ONLY)) {
    if (flags[name] !== undefined) throw invalid(`audit export does not take ${flag}.`);
  }
  if (file === "-") throw invalid("An export goes to a file. To print events, use: onceguard audit --json");
  const settings = { file, ...Object.fromEntries(SETTINGS.map((name) => [name, flags[name]])) };
  const { checkSink, exportAudit } = await import("../../sinks/index.js");
  const sink = checkSink(settings);

  const show = progressLine(command);
  const onProgress = ({ exported, lag }: ExportProgress): void =>
    show(`${count(exported)} exported, ${count(lag)} to go`);
  const onWarning = ({ message }: Error): void => {
    show("");
    notice(message);
  };
  const stopping = new AbortController();
  onStopSignal(() => stopping.abort());

  const run = { follow: flags.follow, retryFor: flags.retryFor, signal: stopping.signal, onProgress };
  const result = await withGuard(command, (guard) => exportAudit(guard, settings, run).finally(() => show("")), {
    onWarning,
  });
  if (wantsJson(command)) await printJson({ sink, ...result });
  else if (result.status === "busy") notice(`Another exporter is writing to ${sink}.`);
  else remark(command, `Exported ${count(result.exported)} to ${sink}.`);
  if (result.status !== "exported" && !flags.follow) process.exitCode = EXIT.tryLater;
}

function count(events: number): string {
  return `${events.toLocaleString("en")} ${events === 1 ? "event" : "events"}`;
}

function printSinks(sinks: SinkState[], command: Command): Promise<void> {
  return printListing(command, [sinks], {
    header: ["SINK", "LAG", "EXPORTED", "MISSED", "EXPORTER", "LAST ERROR"],
    cells: (sink) => [sink.name, sink.lag, sink.exported, sink.missed, sink.exporter?.who, sink.lastError?.message],
    none: "Nothing has been exported yet.",
  });
}
