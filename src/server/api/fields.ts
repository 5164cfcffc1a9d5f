// Shapes that several calls share. They say what JSON a field holds. Its limits and default are the core's business.
import { z } from "zod";
import { type Duration, type Key, LEASE_STATUSES } from "../../core/index.js";

/** For the OpenAPI text only: the core takes any value for such a field, and words its own refusal. */
const described = <T>(schema: z.core.JSONSchema.BaseSchema) => z.custom<T>().meta(schema);
const keyPart = { type: ["string", "number"] } as z.core.JSONSchema.BaseSchema;

export const key = described<Key>({
  anyOf: [keyPart, { type: "array", items: keyPart }],
  description: "What identifies the work. A number and its digits as a string are the same key.",
});
export const duration = (meaning: string) =>
  described<Duration>({ type: "string", examples: ["30s"] })
    .optional()
    .describe(meaning);
/** Null is a value here. In any other field that may be left out, it means that the field is. */
export const anyJson = z.unknown().optional().describe("Any JSON.");

export const name = z.string();
export const time = z.string().meta({ format: "date-time" });
export const fence = z.int().describe("Rises with every new owner of the key.");
export const token = z.string().describe("The owner's secret, from the claim.");
export const ownToken = z
  .string()
  .optional()
  .describe("Your own long random text. With it, a call whose answer was lost can be repeated.");
export const lease = duration("How long the caller is the owner unless it renews.");
export const progress = z.string().optional().describe("A label that others see when they inspect the key.");

/** Every call takes these, for the audit log. */
export const actor = {
  who: z.string().optional().describe('Who the audit log names. Default: "api@" and the caller\'s address.'),
  link: z.string().optional().describe("The address of the run that makes the call."),
};

export const status = <const Word extends string>(...words: Word[]) => z.object({ status: z.literal(words) });
export const resetOutcome = status("reset", "changed", "absent");
export const seenStatus = z
  .enum(LEASE_STATUSES)
  .optional()
  .describe("The status that you saw. If the run has another by now, it is left alone.");
export const leaseView = status(...LEASE_STATUSES).extend({
  fence,
  attempt: z.int(),
  startedAt: time,
  expiresAt: time,
  who: z.string().optional(),
  link: z.string().optional(),
  progress,
});

/** Each gets a row in the answer, which is many times its size. */
const MAX_STRINGS = 10_000;
/** What a row takes, as an object and as text, beside its string. */
export const ROW_BYTES = 512;
export const strings = z.array(z.string()).max(MAX_STRINGS, `must hold at most ${MAX_STRINGS} strings`);
export const row = z.object({
  isSuccess: z.boolean(),
  message: z.string(),
  request: z.unknown(),
  code: z.string().optional(),
  outcomeUnknown: z.boolean().optional(),
});

/** In a query everything is text. */
export const queryNumber = z.coerce.number({ error: "must be a number" }).optional();
export const queryLimit = z.coerce.number({ error: "must be a whole number above 0" }).int().min(1).optional();
export const queryFlag = z.stringbool({ error: "must be true or false" }).optional();
