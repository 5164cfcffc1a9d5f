// Reads the YAML file, and reports every mistake in it with its line. No message quotes a line, which may hold a secret.
import { readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  type Pair,
  parseDocument,
  visit,
} from "yaml";
import type { z } from "zod";
import { invalid, messageOf } from "../../core/index.js";
import { type Config, configSchema } from "./schema.js";
import { adviceAt, syntaxMessage } from "./syntax.js";
import { plainName, UNFILLED_VALUE, withoutExtensions } from "./values.js";
import { expand } from "./variables.js";

const MAX_BYTES = 1024 * 1024;
const MAX_REPORTED = 20;

interface Mistake {
  offset: number;
  message: string;
}

/**
 * Without a file, the defaults. `triesSinks` also looks at their files. A start does not, since a sink that cannot be
 * written must not keep webhooks out.
 */
export async function loadConfig(
  file?: string,
  env: NodeJS.ProcessEnv = process.env,
  triesSinks = false,
): Promise<Config> {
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
  const unresolved = fillIn(document, source, env);
  if (unresolved.length > 0) throw refuse(unresolved);

  let settings: unknown;
  try {
    settings = document.toJS({ maxAliasCount: 10_000 });
  } catch (error) {
    throw invalid(`${file}: ${messageOf(error)}`);
  }
  // Only at the top: further down, such a name is more likely a header that is indented wrongly.
  const result = await configSchema(dirname(file ?? "."), triesSinks).safeParseAsync(withoutExtensions(settings));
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

/** Fills in variables. That happens after parsing, so a variable's content can never change the file's structure. */
function fillIn(document: Document, source: string, env: NodeJS.ProcessEnv): Mistake[] {
  const mistakes: Mistake[] = [];
  const note = (node: Node, message: string): void => void mistakes.push({ offset: offsetOf(node), message });
  visit(document, {
    Alias(_, alias) {
      if (alias.resolve(document) !== undefined) return;
      const otherwise = "No anchor above has this name. Put a value that begins with * in quotes.";
      note(alias, adviceAt(source, offsetOf(alias)) ?? otherwise);
    },
    // YAML takes {{ name }} for a block whose name is another block.
    Map(place, map) {
      if (place === "key") note(map, UNFILLED_VALUE);
    },
    Scalar(place, node) {
      if (place === "key" || typeof node.value !== "string") return;
      try {
        node.value = expand(node.value, env);
      } catch (error) {
        note(node, messageOf(error));
      }
    },
  });
  return mistakes;
}

function offsetOf(node: Node | null): number {
  return node?.range?.[0] ?? 0;
}

/** A block's own settings, and after them those that it takes from anchors with `<<`. */
function pairsOf(node: unknown, document: Document): Pair[] {
  if (isAlias(node)) return pairsOf(node.resolve(document), document);
  if (!isMap(node)) return [];
  const merged = node.items.filter(({ key }) => isScalar(key) && key.source === "<<");
  const blocks = merged.flatMap(({ value }) => (isSeq(value) ? value.items : [value]));
  return [...node.items, ...blocks.flatMap((block) => pairsOf(block, document))];
}

/** Places an issue on the deepest part of its path that the file has. */
function mistakeOf(issue: z.core.$ZodIssue, document: Document): Mistake {
  let node: unknown = document.contents;
  let offset = offsetOf(document.contents);
  for (const step of issue.code === "unrecognized_keys" ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path) {
    if (isAlias(node)) node = node.resolve(document);
    const pairs = pairsOf(node, document);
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
