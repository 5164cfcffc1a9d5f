// What to tell someone whose file is not YAML. No message quotes a line that may hold a secret.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: messages show the syntax of variables
import type { YAMLError } from "yaml";
import { isPlaceholder } from "../../core/index.js";
import { UNFILLED_VALUE } from "./values.js";

const SETTING = /^[\s-]*(?:[\w-]+:\s+)?(.*?)(?:\s+#.*)?\s*$/;
/** Inside { }, it ends at a comma before the next setting. */
const UNQUOTED_CRON = /(?:^|[{,])\s*cron:\s+([*@][\w *?/,#-]*?)\s*(?:$| #|\}|,\s*[\w-]+:)/i;

export function syntaxMessage({ code, message, pos }: YAMLError, source: string): string {
  if (source.startsWith("${", pos[0] - 1)) return 'Inside [ ] or { }, put a variable in quotes: "${NAME}".';
  if (code === "MULTIPLE_DOCS") return "The file holds more than one YAML document.";
  if (source.trimStart().startsWith("```"))
    return "Remove the lines with ```, which belong to the page this came from.";
  // What follows a colon or stands in quotes is the file's own text.
  const reason = message.replace(/(: | ["\\]).*/s, "");
  return adviceAt(source, pos[0]) ?? `This is not valid YAML: ${reason}. Check the indentation, and quote odd values.`;
}

/** The fix for a value in which YAML finds signs of its own, if the line at this offset has such a value. */
export function adviceAt(source: string, offset: number): string | undefined {
  const [line = ""] = source.slice(source.lastIndexOf("\n", offset - 1) + 1).split("\n", 1);
  const [, value = ""] = SETTING.exec(line) ?? [];
  const cron = UNQUOTED_CRON.exec(line)?.[1];
  if (cron) return `In YAML, a value that begins with ${cron[0]} needs quotes. Write cron: "${cron}"`;
  if (/^\$\{.*: /.test(value)) return 'In YAML, a value with ": " in it needs quotes: "${NAME:?text: more}".';
  return /^[%@{]/.test(value) && isPlaceholder(value) ? UNFILLED_VALUE : undefined;
}
