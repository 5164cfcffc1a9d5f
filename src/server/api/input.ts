// What a request carries, read and held against its endpoint's fields.
import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { invalid, shown } from "../../core/index.js";
import { bodyOf, unpackedBodyOf } from "../bodies.js";
import { parseJson } from "../json.js";
import { anyJson } from "./fields.js";

const utf8 = new TextDecoder("utf-8", { fatal: true });

export function readBody(request: FastifyRequest): unknown {
  if (bodyOf(request).length === 0) throw invalid("The body is empty. Send a JSON object, or an array of them.");
  const bytes = unpackedBodyOf(request);
  let text: string;
  try {
    text = utf8.decode(bytes);
  } catch {
    throw invalid("The body is not UTF-8 text.");
  }
  return parseJson(text);
}

/** Many languages write a field that was never set as null. `schema` says where that is understood. */
export function itemReader(shape: z.ZodRawShape) {
  const strict = z.strictObject(shape);
  const unsettable = Object.entries(shape).filter(([, field]) => field instanceof z.ZodOptional && field !== anyJson);
  const names = new Set(unsettable.map(([name]) => name));
  return {
    schema: strict.extend(Object.fromEntries(unsettable.map(([name, field]) => [name, z.nullable(field)]))),
    read(item: unknown): Record<string, unknown> {
      const given = item as Record<string, unknown>;
      if (typeof item === "object") {
        for (const name in given) if (given[name] === null && names.has(name)) given[name] = undefined;
      }
      return checked(strict, item);
    },
  };
}

/** The input as the schema gives it, or INVALID_ARGUMENT naming the first field at fault. */
export function checked<Schema extends z.ZodObject>(schema: Schema, input: unknown): z.output<Schema> {
  const fast = schema.safeParse(input);
  if (fast.success) return fast.data;
  const { issues } = schema.safeParse(input, { reportInput: true }).error as z.ZodError;
  // A misspelt name also makes its field missing, and is the better clue.
  const issue = (issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0]) as z.core.$ZodIssue;
  const field = z.core.toDotPath(issue.path) || "A call";
  if (issue.code === "unrecognized_keys") {
    const known = issue.path.length === 0 ? ` It takes: ${Object.keys(schema.shape).join(", ")}.` : "";
    throw invalid(`${issue.path.length === 0 ? "This call" : field} has no field ${shown(issue.keys[0])}.${known}`);
  }
  if (issue.input === undefined) throw invalid(`${field} is missing.`);
  if (issue.message.startsWith("must ")) throw invalid(`${field} ${issue.message}.`);
  // A token of the wrong type is still a token.
  const got = field === "token" ? "" : `; got ${shown(issue.input)}`;
  if (issue.code === "invalid_type") throw invalid(`${field} must be of type ${issue.expected}${got}.`);
  if (issue.code === "invalid_value") throw invalid(`${field} must be ${issue.values.map(shown).join(" or ")}${got}.`);
  throw invalid(`${field}: ${issue.message}.`);
}
