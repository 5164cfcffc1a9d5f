import type { Reply } from "../engine/operation.js";
import { invalid, overLimit, shown } from "../errors.js";
import { integer, optional, optionsReader, type Rule } from "../options.js";
import { isoTime } from "../time.js";
import { type JobReader, readJobs } from "./job.js";
import { DEAD_LETTERS, INSPECT } from "./programs.js";
import type { DeliveryQueue } from "./queue.js";
import type { AllDeadLettersOptions, DeadLetters } from "./types.js";

const MAX_IDS = 1000;
const PAGE = 100;
/** A letter can hold 1,000 values or megabytes, so only a few are changed in one script call. */
const LETTER_WEIGHT = 32 * 1024;

const cursorRule: Rule<string> = (given = "0", name) => {
  if (typeof given === "string" && /^\d{1,17}$/.test(given)) return given;
  throw invalid(`${name} must come from an earlier page; got ${shown(given)}.`);
};
const readOptions = optionsReader("deadLetters.list", { limit: integer(PAGE, { max: MAX_IDS }), after: cursorRule });
const readChange = optionsReader("a change of dead letters", { asOf: optional(cursorRule) });

export function deadLettersOf<Content>(queue: DeliveryQueue, read: JobReader<Content>): DeadLetters<Content> {
  return {
    async list(options) {
      const params = queue.params("dead", readOptions(options));
      const { detail } = await queue.run(INSPECT, { key: queue.id, params });
      const [page, cursor, latest] = detail as [Reply[], Buffer, Buffer];
      const letters = (await readJobs(queue, page)).map((job) => ({
        id: job.id,
        ...read(job),
        error: job.about.error as string,
        attempts: job.attempt,
        failedAt: isoTime(job.about.failedAt as number),
      }));
      return { letters, ...(cursor.length > 0 && { cursor: String(cursor) }), asOf: String(latest) };
    },
    requeue: (ids, options) => changeEach(queue, "requeue", ids, options),
    discard: (ids, options) => changeEach(queue, "discard", ids, options),
  };
}

async function changeEach(
  queue: DeliveryQueue,
  verb: string,
  ids: readonly string[] | "all",
  options: AllDeadLettersOptions | undefined,
): Promise<{ count: number }> {
  const { asOf } = readChange(options);
  if (asOf !== undefined && ids !== "all") throw invalid('asOf goes with "all", not with a list of ids.');
  const params = queue.params(verb);
  let count = 0;
  for await (const page of ids === "all" ? allIds(queue, asOf) : [checkedIds(ids)]) {
    const keys = await Promise.all(page.map((id) => queue.auditKeyOf(id)));
    const results = await Promise.all(
      page.map((id, index) =>
        queue.run(DEAD_LETTERS, { key: keys[index] as string, params, payload: id, weight: LETTER_WEIGHT }),
      ),
    );
    count += results.filter(({ outcome, resent }) => outcome !== "absent" || resent).length;
  }
  return { count };
}

/** Only the letters that were dead at the start, or one that is requeued and dies again would never let this end. */
async function* allIds(queue: DeliveryQueue, asOf: string | undefined): AsyncGenerator<string[]> {
  let upTo = asOf;
  for (let after = "0"; after !== ""; ) {
    const params = queue.params("dead", { after, upTo, limit: PAGE, idsOnly: true });
    const { detail } = await queue.run(INSPECT, { key: queue.id, params });
    const [ids, cursor, latest] = detail as [Reply[], Buffer, Buffer];
    upTo ??= String(latest);
    after = String(cursor);
    yield ids.map(String);
  }
}

function checkedIds(ids: unknown): string[] {
  if (!Array.isArray(ids) || ids.some((id) => typeof id !== "string")) {
    throw invalid(`Name dead letters with an array of their ids, or "all"; got ${shown(ids)}.`);
  }
  if (ids.length <= MAX_IDS) return ids;
  throw overLimit("The call", ids.length, "ids", MAX_IDS);
}
