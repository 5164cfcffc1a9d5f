// The kinds of value in the configuration. YAML is read with every scalar as text, and these give each its type: so a
// secret such as 012345 keeps its digits, and a number can come from the environment.
import { validateHeaderName, validateHeaderValue } from "node:http";
import { isIP } from "node:net";
import { resolve } from "node:path";
import { z } from "zod";
import {
  formatDuration,
  holdsPlaceholder,
  invalid,
  isPlaceholder,
  messageOf,
  parseDuration,
  parseSize,
  shown,
  UNFILLED,
} from "../../core/index.js";
import { Path } from "../gateway/incoming.js";

/** Timers overflow a little after 24 days. */
const MAX_TIMER = 86_400_000;
const MAX_PORT = 65_535;

export const UNFILLED_VALUE = `It ${UNFILLED}. Give the value itself; in the file, a variable is written \${NAME}.`;

/** Letter case, dashes and underscores make no difference to a setting's name. */
export const plainName = (name: string): string => name.toLowerCase().replace(/[-_]/g, "");

const isMap = (given: unknown): given is Record<string, unknown> =>
  typeof given === "object" && given !== null && !Array.isArray(given);

/** A block of named settings. One with nothing in it may be left empty or out. */
export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  const names = Object.keys(shape);
  const spelling = new Map(names.map((name) => [plainName(name), name]));
  const respell = (given: unknown): unknown => {
    if (!isMap(given)) return given || {};
    const taken = new Set<string>();
    const entries = Object.entries(given).map(([written, value]) => {
      const name = spelling.get(plainName(written)) ?? written;
      return [taken.size < taken.add(name).size ? name : `${written} (again)`, value];
    });
    return Object.fromEntries(entries);
  };
  const error = (issue: z.core.$ZodRawIssue): string =>
    issue.code === "unrecognized_keys"
      ? `There is no setting ${shown(issue.keys[0])} here. There are: ${names.join(", ")}.`
      : `It must be a block of settings (${names.join(", ")}).`;
  return z.preprocess(respell, z.strictObject(shape, { error }));
}

/** As in Compose, a name that begins with x- is passed over, so that it can hold an anchor. */
export function withoutExtensions(given: unknown): unknown {
  return isMap(given) ? Object.fromEntries(Object.entries(given).filter(([name]) => !/^x-/i.test(name))) : given;
}

/** Things by name. The name appears in addresses and metrics. */
export function named<Entry extends z.ZodType>(entry: Entry) {
  const error = ({ code }: z.core.$ZodRawIssue): string =>
    code === "invalid_key"
      ? 'A name must be 1 to 64 letters, digits, ".", "_" or "-", and begin with a letter or digit.'
      : "It must be a block of names, each with its settings.";
  return z.preprocess((given) => given || {}, z.record(z.string().regex(/^[a-z\d][\w.-]{0,63}$/i), entry, { error }));
}

/** A transform whose exceptions become mistakes. One that begins with a setting's name is placed on that setting. */
export function reading<In, Out>(read: (given: In) => Out | Promise<Out>) {
  return async (given: In, context: z.core.$RefinementCtx): Promise<Out> => {
    try {
      return await read(given);
    } catch (error) {
      const message = messageOf(error);
      const [word = ""] = /^\w+/.exec(message) ?? [];
      context.addIssue({ code: "custom", message, path: isMap(given) && word in given ? [word] : [] });
      return z.NEVER;
    }
  };
}

/** Text in which anything may stand. */
export const freeText = z
  .string({ error: ({ input }) => (input === undefined ? "It is missing." : "It must be one value.") })
  .min(1, "It is empty.");

const unfilled = { error: UNFILLED_VALUE, abort: true };
export const text = freeText.refine((given) => !isPlaceholder(given), unfilled);
/** Text with parts, such as an address, a path or a header. */
export const textOfParts = text.refine((given) => !holdsPlaceholder(given), unfilled);

/** One that came from a file often ends in a line break. */
export const secret = text
  .trim()
  .min(1, "It is empty.")
  .refine((given) => !/^(~|null|nil|none|undefined)$/i.test(given), "It is a word that programs write for no value.");

export const flag = text.pipe(z.stringbool({ error: "It must be true or false." }));
export const wholeNumber = text
  .regex(/^\s*\d{1,15}\s*$/, { error: "It must be a whole number.", abort: true })
  .transform(Number);
export const port = wholeNumber.refine((given) => given <= MAX_PORT, `It must be at most ${MAX_PORT}.`);
export const host = text
  .transform((given) => given.trim().replace(/^\[(.*)\]$/, "$1"))
  .refine(
    (given) => isIP(given) !== 0 || /^[\w.-]+$/.test(given),
    "It must be a host name or an IP address, such as 0.0.0.0, with no scheme or port.",
  );
export const bytes = text.transform(reading((given: string) => parseSize(given, "It")));
export const fileIn = (folder: string) => textOfParts.transform((given) => resolve(folder, given));
export const path = text.transform(reading((given: string) => new Path(given)));

/** A time limit that the service itself keeps, in milliseconds. */
export const timeLimit = text.transform(
  reading((given: string) => {
    const ms = parseDuration(given, "It");
    if (ms > 0 && ms <= MAX_TIMER) return ms;
    throw invalid(`It must be between 1ms and ${formatDuration(MAX_TIMER)}; got ${shown(given)}.`);
  }),
);

export function word<const Word extends string>(...words: Word[]) {
  return text.transform(
    reading((given: string): Word => {
      const found = words.find((each) => plainName(each) === plainName(given.trim()));
      if (found === undefined) throw invalid(`It must be one of ${words.join(", ")}; got ${shown(given)}.`);
      return found;
    }),
  );
}

/** One value, or a list of them. */
export function oneOrMore<Item extends z.ZodType>(item: Item) {
  return z.preprocess((given) => [given].flat(), z.array(item).min(1, "The list is empty."));
}

/** It is never quoted back, since it may hold a password. */
export const address = textOfParts.transform(
  reading((given: string) => {
    const url = URL.canParse(given) ? new URL(given) : undefined;
    if (url?.protocol !== "http:" && url?.protocol !== "https:") {
      throw invalid("It must be a whole address that begins with http:// or https://.");
    }
    try {
      decodeURIComponent(url.username + url.password);
    } catch {
      throw invalid('Its login has a "%" that starts no valid escape. Write a literal one as %25.');
    }
    return url;
  }),
);

export const headers = z
  .record(z.string(), textOfParts, { error: "It must be a block of header names and values." })
  .transform(
    reading((given: Record<string, string>) => {
      const entries = Object.entries(given).map(([name, value]): [string, string] => {
        validateHeaderName(name);
        validateHeaderValue(name, value);
        return [name.toLowerCase(), value];
      });
      return Object.fromEntries(entries);
    }),
  );
