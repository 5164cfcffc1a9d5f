// Reads the YAML file, and reports every mistake in it with its line. No message quotes a line, which may hold a secret.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: messages show the syntax of variables
import { readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import type { z } from "zod";
import { invalid, messageOf } from "../../core/index.js";
import { type Config, configSchema } from "./schema.js";
import { plainName } from "./values.js";

const MAX_BYTES = 1024 * 1024;
const MAX_REPORTED = 20;
const VARIABLE = /\$(\$?)\{(?:(\w+)(?::-([^}]*))?\})?/g;

interface Mistake {
  offset: number;
  message: string;
}

/** Without a file, the defaults. */
export async function loadConfig(file?: string, env: NodeJS.ProcessEnv = process.env): Promise<Config> {
  const lineCounter = new LineCounter();
  const source = file === undefined ? "" : plainSpacing(readText(file));
  const document = parseDocument(source, { schema: "failsafe", merge: true, prettyErrors: false, lineCounter });

  const refuse = (mistakes: Mistake[]): Error => {
    const lines = mistakes
      .sort((a, b) => a.offset - b.offset)
      .map(({ offset, message }) => `${file}:${lineCounter.linePos(offset).line}: ${message}`);
    return invalid([...new Set(lines)].slice(0, MAX_REPORTED).join("\n"));
  };

  // After the first fault of syntax, the others are mostly its echoes.
  const [fault] = [...document.errors, ...document.warnings];
  if (fault !== undefined) throw refuse([{ offset: fault.pos[0], message: syntaxMessage(fault, source) }]);
  // Serving no routes would turn every sender away.
  if (file !== undefined && document.contents === null) throw invalid(`${file} has no settings in it.`);
  const unresolved = fillIn(document, env);
  if (unresolved.length > 0) throw refuse(unresolved);

  let settings: unknown;
  try {
    settings = document.toJS({ maxAliasCount: 10_000 });
  } catch (error) {
    throw invalid(`${file}: ${messageOf(error)}`);
  }
  const result = await configSchema(dirname(file ?? ".")).safeParseAsync(settings);
  if (!result.success) throw refuse(result.error.issues.map((issue) => mistakeOf(issue, document)));
  return result.data;
}

function readText(file: string): string {
  try {
    if (statSync(file).size > MAX_BYTES) throw new Error(`it is larger than ${MAX_BYTES / 1024 / 1024} MiB`);
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    throw invalid(`Cannot read ${file}: ${error instanceof TypeError ? "save it as UTF-8." : messageOf(error)}`);
  }
}

/** Text copied from a web page is spaced with no-break spaces, which YAML takes for content. */
function plainSpacing(text: string): string {
  return text.replace(/\r\n?/g, "\n").replace(/(?:^|:)[ \u00a0]+/gm, (gap) => gap.replaceAll("\u00a0", " "));
}

function syntaxMessage({ code, message, pos }: Document["errors"][number], source: string): string {
  if (source.startsWith("${", pos[0] - 1)) return 'Inside [ ] or { }, put a variable in quotes: "${NAME}".';
  if (code === "MULTIPLE_DOCS") return "The file holds more than one YAML document.";
  // What follows a colon or stands in quotes is the file's own text.
  return `This is not valid YAML: ${message.replace(/(: | ["\\]).*/s, "")}. Check the indentation, and quote odd values.`;
}

/** Fills in variables. That happens after parsing, so a variable's content can never change the file's structure. */
function fillIn(document: Document, env: NodeJS.ProcessEnv): Mistake[] {
  const mistakes: Mistake[] = [];
  visit(document, {
    Alias(_, alias) {
      const message = "No anchor above has this name. Put a value that begins with * in quotes.";
      if (alias.resolve(document) === undefined) mistakes.push({ offset: alias.range?.[0] ?? 0, message });
    },
    Scalar(place, node) {
      if (place === "key" || typeof node.value !== "string") return;
      node.value = node.value.replace(VARIABLE, (whole, escaped: string, name?: string, fallback?: string) => {
        const value = escaped ? whole.slice(1) : (name && Object.hasOwn(env, name) && env[name]) || fallback;
        if (value !== undefined) return value;
        const message = name
          ? `The environment variable ${name} is not set, or is empty.`
          : "Write a variable as ${NAME} or ${NAME:-default}, and the characters themselves as $${.";
        mistakes.push({ offset: node.range?.[0] ?? 0, message });
        return "";
      });
    },
  });
  return mistakes;
}

/** Places an issue on the deepest part of its path that the file has. */
function mistakeOf(issue: z.core.$ZodIssue, document: Document): Mistake {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of issue.code === "unrecognized_keys" ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path) {
    if (isAlias(node)) node = node.resolve(document);
    const pairs = isMap(node) ? node.items : [];
    const nameOf = ({ key }: { key: unknown }): string => (isScalar(key) ? String(key.value) : "");
    const pair =
      pairs.find((each) => nameOf(each) === step) ??
      pairs.find((each) => plainName(nameOf(each)) === plainName(String(step)));
    const place = isSeq(node) ? node.items[Number(step)] : pair?.key;
    if (!isNode(place)) break;
    offset = place.range?.[0] ?? offset;
    node = pair ? pair.value : place;
  }
  const where = issue.path.filter((step) => typeof step === "string").join(".");
  return { offset, message: where ? `${where}: ${issue.message}` : issue.message };
}
