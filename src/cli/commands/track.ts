import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { type Command, Option } from "commander";
import { invalid, messageOf, type TrackRefusal, type TrackResponse } from "../../core/index.js";
import { withGuard } from "../connection.js";
import { EXIT } from "../exit.js";
import { examples } from "../help.js";
import { harmless, jsonLine, jsonText, notice, type OutputRefused, wantsJson, write } from "../output.js";

type Flags = Partial<Record<string, string>>;

/** Answers are printed this many at a time, so that a fault does not hide which items were taken before it. */
const AT_ONCE = 2048;
/** More than any value that the tracker takes, so that a wrong file is refused without being read to its end. */
const MAX_FILE_BYTES = 4 * 1024 * 1024;

export function addTrack(program: Command): void {
  program
    .command("track")
    .description("Check, add, update or delete an item's state, on the key PREFIX:ITEM:SUFFIX")
    .argument("<action>", "check, add, update or delete")
    .argument("<itemId...>", "one item or many")
    .option("--prefix <text>", "the start of the key")
    .option("--suffix <text>", "its end, such as in_progress or completed")
    .option("--ttl <seconds>", "how long to keep the key; also a duration such as 2h (default: 1250000)")
    .option("--value <json>", 'what update stores (default: {"status": SUFFIX})')
    .addOption(
      new Option("--value-file <file>", "a JSON object or array from a file, or /dev/stdin").conflicts("value"),
    )
    .option("--execution <id>", "the run that asks; update does not clear another run's in_progress key")
    .option("--workflow <id>", "that run's workflow")
    .option("--workflow-name <name>", "its name, for the published record")
    .addOption(new Option("--n8n-url <url>", "the address of n8n, for links to runs").env("ONCEGUARD_N8N_URL"))
    .option("--channel <name>", 'where records are published (default: "redis-audit-log")')
    .addHelpText(
      "after",
      `\nAn add that loses exits with ${EXIT.tryLater} if the item is in progress, and with ${EXIT.failed} if it is completed.\n${examples(
        ["Take an item", "onceguard track add 4711 --prefix orders --suffix in_progress --ttl 360 && ./ship 4711"],
        ["Record its outcome", "onceguard track update 4711 --prefix orders --suffix completed --ttl 2h"],
        ["Look at several", "onceguard track check 4711 4712 --prefix orders --suffix completed --json"],
      )}`,
    )
    .action(async (action: string, itemIds: string[], flags: Flags, command: Command) => {
      const { execution: id, workflow: workflowId, channel, n8nUrl, workflowName } = flags;
      const shared = {
        action,
        keyPrefix: flags.prefix,
        keySuffix: flags.suffix,
        TTL: flags.ttl,
        updateValue: flags.valueFile === undefined ? flags.value : await readValue(flags.valueFile),
        parentExecution: (id ?? workflowId) === undefined ? undefined : { id, workflowId },
      };
      const options = { channel, n8nUrl: n8nUrl || undefined, workflowName };
      return withGuard(command, async (guard) => {
        const failures: (TrackResponse | TrackRefusal)[] = [];
        for (let start = 0; start < itemIds.length; start += AT_ONCE) {
          const requests = itemIds.slice(start, start + AT_ONCE).map((itemId) => ({ itemId, ...shared }));
          const responses = await guard.track(requests, options);
          failures.push(...responses.filter(({ success }) => !success));
          // With nobody reading, the other items still have to be tracked.
          await write(responses.map(wantsJson(command) ? jsonLine : textLine).join("")).catch(
            (error: OutputRefused) => {
              if (!error.isReaderGone) throw error;
            },
          );
        }
        for (const message of new Set(failures.flatMap(({ error }) => error?.message ?? []))) notice(message);
        process.exitCode = exitStatus(failures);
      });
    });
}

/** An argument cannot be longer than 128 kB on Linux. */
async function readValue(file: string): Promise<string> {
  try {
    const bytes = await buffer(createReadStream(file, { end: MAX_FILE_BYTES }));
    if (bytes.length > MAX_FILE_BYTES) throw new Error("It is larger than 4 MiB.");
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    // The tracker would store any other text as a string, with its quotes and line break.
    if (!(JSON.parse(text) instanceof Object)) throw new Error("It must hold an object or array.");
    // Passed on as text, so that long numbers keep their digits.
    return text;
  } catch (error) {
    throw invalid(`--value-file cannot be read as JSON: ${messageOf(error)}`);
  }
}

function textLine(response: TrackResponse | TrackRefusal): string {
  return response.error === undefined ? `${harmless(`${response.itemId}: ${summary(response)}`)}\n` : "";
}

function summary({ actionPerformed, success, isMember, status, state, ttlRemaining, heldBy }: TrackResponse): string {
  const left = typeof ttlRemaining === "number" ? `, ${ttlRemaining}s left` : "";
  const holder = heldBy?.id === undefined ? "" : ` in run ${heldBy.url ?? heldBy.id}`;
  if (actionPerformed === "check") return isMember ? `found${left}: ${jsonText(state)}` : "not found";
  if (actionPerformed === "update") return holder === "" ? "updated" : `updated, and still in progress${holder}`;
  if (actionPerformed === "delete") return "deleted";
  return success ? "added" : `already ${status === "completed" ? "completed" : "in progress"}${holder}${left}`;
}

function exitStatus(failures: (TrackResponse | TrackRefusal)[]): number {
  if (failures.some(({ error }) => error !== undefined)) return EXIT.wrongCall;
  if (failures.some((lost) => lost.error === undefined && lost.status === "in_progress")) return EXIT.tryLater;
  return failures.length > 0 ? EXIT.failed : 0;
}
