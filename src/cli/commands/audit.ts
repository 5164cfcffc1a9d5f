import type { Command } from "commander";
import { type AuditEvent, type AuditReadOptions, parseKey } from "../../core/index.js";
import { wholeNumber } from "../arguments.js";
import { withGuard } from "../connection.js";
import { examples } from "../help.js";
import { type Cell, printListing } from "../table.js";
import { addExport, addSinks } from "./audit-export.js";

const HEADER = ["TIME", "ACTION", "OUTCOME", "KEY", "WHO", "DETAILS"];
const DETAILS = ["fence", "attempt", "count", "link"] as const;

export function addAudit(program: Command): void {
  const audit: Command = program
    .command("audit")
    .description("Show what happened, oldest first")
    .option("--key <key>", "only this key", parseKey)
    .option("--prefix <text>", "only keys that begin with this")
    .option("--action <name>", "only this action (once.claim) or feature (once)")
    .option("--outcome <name>", "only this outcome, such as duplicate")
    .option("--since <time>", "an ISO 8601 time, or an age such as 1h")
    .option("--until <time>", "the same")
    .option("--newest-first", "read backwards")
    .option("-n, --limit <count>", "at most this many events", wholeNumber)
    .option("-f, --follow", "print new events as they come; with --since, earlier ones first")
    .addHelpText(
      "after",
      examples(
        ["Did order 4711 run?", "onceguard audit --key order-4711"],
        ["The latest twenty events", "onceguard audit --newest-first -n 20"],
        ["Feed another program, one JSON object a line", "onceguard audit --follow --json | jq .key"],
      ),
    )
    .action(({ key, prefix, action, outcome, since, until, newestFirst, limit, follow }: AuditReadOptions) =>
      withGuard(audit, (guard) => {
        const events = guard.audit.batches({ key, prefix, action, outcome, since, until, newestFirst, limit, follow });
        return printListing(audit, events, { header: HEADER, cells: cellsOf, none: "No events match." });
      }),
    );
  addExport(audit);
  addSinks(audit);
}

function cellsOf(event: AuditEvent): Cell[] {
  let details = "";
  for (const name of DETAILS) if (event[name] !== undefined) details += ` ${name}=${event[name]}`;
  for (const name in event.detail) details += ` ${name}=${event.detail[name]}`;
  return [event.time, event.action, event.outcome, event.key, event.who, details.slice(1)];
}
