import type { Reply } from "../engine/operation.js";
import { literalPattern, scanPartitions } from "../engine/scan.js";
import { invalid } from "../errors.js";
import { fieldPrefix, MAX_KEY_LENGTH, splitField } from "../key.js";
import { RUN_STATUSES, resetOutcome, seenRules } from "../lease/reset.js";
import { newToken } from "../lease/token.js";
import { leaseView } from "../lease/view.js";
import { abortSignal, choice, optionsReader, text } from "../options.js";
import { decodeResult, ERASED, encodeResult, omissionOf } from "../result.js";
import type { Session } from "../session.js";
import { isoTime } from "../time.js";
import { OPERATOR, onceField } from "./programs.js";
import type { EraseOutcome, Once } from "./types.js";

const readReset = optionsReader("reset", { ...seenRules(RUN_STATUSES), to: choice("free", "done") }, ["value"]);
const readSearch = optionsReader("search", { signal: abortSignal });
const prefixRule = text(undefined, { max: MAX_KEY_LENGTH });

export function onceOperator(session: Session): Pick<Once, "inspect" | "reset" | "erase" | "search"> {
  const { engine } = session;
  return {
    async inspect(key) {
      const operation = { key: onceField(key), params: session.params({ action: "once.inspect" }) };
      const { outcome, fence, count, detail } = await engine.run(OPERATOR, operation);
      if (outcome === "free") return { status: "free" };
      if (outcome === "leased") return leaseView(detail as Reply);
      const [endedAt, expiresAt, link, value] = detail as [Reply, Reply, Buffer, Buffer];
      return {
        status: outcome as "done" | "failed",
        fence,
        attempt: count,
        startedAt: isoTime(fence / 1000),
        finishedAt: isoTime(Number(endedAt)),
        expiresAt: isoTime(Number(expiresAt)),
        ...(link.length > 0 && { link: String(link) }),
        ...(outcome === "done" && decodeResult(String(value))),
      };
    },

    async reset(key, options) {
      const { to, ...seen } = readReset(options);
      const done = to === "done";
      const params = session.params({ action: "once.reset", ...seen, done });
      const payload = resetValue(options.value, done);
      return resetOutcome(await engine.run(OPERATOR, { key: onceField(key), token: newToken(), params, payload }));
    },

    async erase(key) {
      const params = session.params({ action: "once.erase" });
      const { outcome } = await engine.run(OPERATOR, { key: onceField(key), params, payload: ERASED });
      return { status: outcome as EraseOutcome["status"] };
    },

    async *search(prefix, options) {
      const { signal } = readSearch(options);
      const match = `${fieldPrefix("once")}${literalPattern(prefixRule(prefix, "The prefix"))}*`;
      for await (const page of scanPartitions(session, OPERATOR, { action: "once.search", match })) {
        if (signal?.aborted) return;
        for (const [field, status, fence, endedAt] of page as Reply[][]) {
          const key = splitField(String(field))[1];
          yield {
            key,
            status: String(status) as "done" | "failed",
            fence: Number(fence),
            finishedAt: isoTime(Number(endedAt)),
          };
        }
      }
    },
  };
}

/** Unlike a run's result, a person's value can be refused, since nothing has happened yet. */
function resetValue(value: unknown, done: boolean): string | undefined {
  if (value === undefined || (value === null && !done)) return undefined;
  if (!done) throw invalid('A reset with a `value` needs `to: "done"`. Without that it lets the work run again.');
  const encoded = encodeResult(value);
  const omission = omissionOf(encoded);
  if (omission === undefined) return encoded;
  throw invalid(`The value cannot be stored: ${omission}.`);
}
