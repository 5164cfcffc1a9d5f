import type { Reply } from "../engine/step.js";
import { invalid, overLimit, shown } from "../errors.js";
import { integer, optionsReader, type Rule } from "../options.js";
import { isoTime } from "../time.js";
import { type JobReader, readJobs } from "./job.js";
import { DEAD_LETTERS, INSPECT } from "./programs.js";
import type { DeliveryQueue } from "./queue.js";
import type { DeadLetters } from "./types.js";

const MAX_IDS = 1000;
const PAGE = 100;
/** A letter can hold 1,000 values or megabytes, so only a few are changed in one script call. */
const LETTER_WEIGHT = 32 * 1024;

const cursorRule: Rule<string> = (given = "0", name) => {
  if (typeof given === "string" && /^\d{1,17}$/.test(given)) return given;
  throw invalid(`${name} must be the cursor of an earlier page; got ${shown(given)}.`);
};
const readOptions = optionsReader("deadLetters.list", { limit: integer(PAGE, { max: MAX_IDS }), after: cursorRule });

export function deadLettersOf<Content>(queue: DeliveryQueue, read: JobReader<Content>): DeadLetters<Content> {
  return {
    async list(options) {
      const { detail } = await queue.run(INSPECT, { key: queue.id, terms: queue.terms("dead", readOptions(options)) });
      const [page, cursor] = detail as [Reply[], Buffer];
      const letters = (await readJobs(queue, page)).map((job) => ({
        id: job.id,
        ...read(job),
        error: job.about.error as string,
        attempts: job.attempt,
        failedAt: isoTime(job.about.failedAt as number),
      }));
      return cursor.length === 0 ? { letters } : { letters, cursor: String(cursor) };
    },
    requeue: (ids) => changeEach(queue, "requeue", ids),
    discard: (ids) => changeEach(queue, "discard", ids),
  };
}

async function changeEach(
  queue: DeliveryQueue,
  verb: string,
  ids: readonly string[] | "all",
): Promise<{ count: number }> {
  const terms = queue.terms(verb);
  let count = 0;
  for await (const page of ids === "all" ? allIds(queue) : [checkedIds(ids)]) {
    const keys = await Promise.all(page.map((id) => queue.auditKeyOf(id)));
    const results = await Promise.all(
      page.map((id, index) =>
        queue.run(DEAD_LETTERS, { key: keys[index] as string, terms, payload: id, weight: LETTER_WEIGHT }),
      ),
    );
    count += results.filter(({ outcome, resent }) => outcome !== "absent" || resent).length;
  }
  return { count };
}

/** Only the letters that were dead at the start, or one that is requeued and dies again would never let this end. */
async function* allIds(queue: DeliveryQueue): AsyncGenerator<string[]> {
  let upTo: string | undefined;
  for (let after = "0"; after !== ""; ) {
    const terms = queue.terms("dead", { after, upTo, limit: PAGE, idsOnly: true });
    const { detail, fence } = await queue.run(INSPECT, { key: queue.id, terms });
    const [ids, cursor] = detail as [Reply[], Buffer];
    upTo ??= String(fence);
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
