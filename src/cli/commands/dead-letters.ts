import { type Command, Option } from "commander";
import { type DeadLetter, type DeadLetters, type Guard, invalid, type QueueKind } from "../../core/index.js";
import { wholeNumber } from "../arguments.js";
import { withGuard } from "../connection.js";
import { EXIT } from "../exit.js";
import { examples } from "../help.js";
import { jsonText, printJson, printLine, wantsJson } from "../output.js";
import { printListing } from "../table.js";

interface Flags {
  kind?: QueueKind;
  all?: boolean;
  limit?: number;
}

const PREVIEW_LENGTH = 80;

const kindFlag = (): Option =>
  new Option("--kind <kind>", "needed if several features use the name").choices(["list", "gather", "route"]);

export function addDeadLetters(program: Command): void {
  const parent = program
    .command("dead-letters")
    .description("Show, requeue or discard what a list, gather or route gave up on")
    .addHelpText(
      "after",
      examples(
        ["Every queue, with its depth and dead letters", "onceguard dead-letters"],
        ["What failed, and why", "onceguard dead-letters list jobs"],
        ["Try them all again", "onceguard dead-letters requeue jobs --all"],
        ["Drop one for good", "onceguard dead-letters discard jobs 1798884000123456-1"],
      ),
    );

  parent
    .command("list", { isDefault: true })
    .description("Show a queue's dead letters, oldest first; without a name, every queue")
    .argument("[name]", "a list, gather or route")
    .addOption(kindFlag())
    .option("-n, --limit <count>", "at most this many letters", wholeNumber)
    .action((name: string | undefined, flags: Flags, command: Command) =>
      withGuard(command, (guard) =>
        name === undefined ? printQueues(guard, flags, command) : printLetters(guard, name, flags, command),
      ),
    );

  for (const [verb, done, description] of [
    ["requeue", "Requeued", "Put dead letters at the back of their queue"],
    ["discard", "Discarded", "Delete dead letters for good"],
  ] as const) {
    parent
      .command(verb)
      .description(description)
      .argument("<name>", "a list, gather or route")
      .argument("[ids...]", "as `dead-letters list` shows them")
      .addOption(kindFlag())
      .option("--all", "every dead letter of the queue")
      .action(async (name: string, ids: string[], { kind, all = false }: Flags, command: Command) => {
        if (all === ids.length > 0) throw invalid(`Give either the ids to ${verb}, or --all.`);
        const { count } = await withGuard(command, async (guard) =>
          (await deadLettersOf(guard, name, kind))[verb](all ? "all" : ids),
        );
        if (count < new Set(ids).size) process.exitCode = EXIT.failed;
        if (wantsJson(command)) await printJson({ count });
        else await printLine(`${done} ${count}${all ? "" : ` of ${ids.length}`}.`);
      });
  }
}

async function deadLettersOf(guard: Guard, name: string, kind?: QueueKind): Promise<DeadLetters<object>> {
  const kinds = kind ? [kind] : (await guard.queues()).flatMap((queue) => (queue.name === name ? queue.kind : []));
  if (kinds[0] === undefined) throw invalid(`No consumed list, gather or route is named ${name}.`);
  if (kinds.length > 1) throw invalid(`${name} is a ${kinds.join(" and a ")}. Choose with --kind.`);
  return guard[kinds[0]](name).deadLetters;
}

async function printQueues(guard: Guard, { kind }: Flags, command: Command): Promise<void> {
  const queues = (await guard.queues()).filter((queue) => (kind ?? queue.kind) === queue.kind);
  await printListing(command, [queues], {
    header: ["KIND", "NAME", "WAITING", "IN FLIGHT", "RETRYING", "DEAD"],
    cells: (queue) => [queue.kind, queue.name, queue.waiting, queue.inFlight, queue.retrying, queue.dead],
    none: "There is no consumed list, gather or route.",
  });
}

async function printLetters(guard: Guard, name: string, { kind, limit }: Flags, command: Command): Promise<void> {
  await printListing(command, lettersOf(await deadLettersOf(guard, name, kind), limit), {
    header: ["ID", "FAILED AT", "ATTEMPTS", "ERROR", "CONTENT"],
    cells({ id, failedAt, attempts, error, ...content }) {
      const text = jsonText(content);
      return [id, failedAt, attempts, error, text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH)}…` : text];
    },
    none: `${name} has no dead letters.`,
  });
}

/** A route's head is left out, since its headers may carry secrets. */
async function* lettersOf(
  deadLetters: DeadLetters<{ head?: unknown; body?: Buffer }>,
  limit = Number.POSITIVE_INFINITY,
): AsyncGenerator<DeadLetter<object>[]> {
  let after: string | undefined;
  let left = limit;
  do {
    const { letters, cursor } = await deadLetters.list({ after });
    yield letters
      .slice(0, left)
      .map(({ head: _, body, ...letter }) => ({ ...letter, ...(body && { body: String(body) }) }));
    left -= letters.length;
    after = cursor;
  } while (after !== undefined && left > 0);
}
