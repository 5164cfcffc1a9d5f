// Environment variables in a value, written as in a shell or a Compose file.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: messages show the syntax of variables
import { invalid, isPlaceholder, UNFILLED } from "../../core/index.js";

const OPENING = /\$?\$\{/;
const INSIDE = /^(\w+)(?:(:?)([-?+])(.*))?$/s;
const SYNTAX = "Write a variable as ${NAME}, ${NAME:-default} or ${NAME:?message}, and the characters ${ as $${.";

/**
 * For each Service, Kubernetes sets NAME_PORT to its address, as in ONCEGUARD_PORT=tcp://10.0.0.7:8479. Nobody chose
 * that value, and its port is the Service's and not the container's.
 */
export function isServiceLink(name: string, value: string): boolean {
  return name.endsWith("_PORT") && /^(tcp|udp|sctp):\/\//.test(value);
}

/** What a variable holds is never expanded again. */
export function expand(text: string, env: NodeJS.ProcessEnv): string {
  if (/^\$\w+$/.test(text) && Object.hasOwn(env, text.slice(1))) throw invalid(`It ${UNFILLED}. ${SYNTAX}`);
  let [done, rest] = ["", text];
  for (let opening = OPENING.exec(rest); opening !== null; opening = OPENING.exec(rest)) {
    done += rest.slice(0, opening.index);
    rest = rest.slice(opening.index + opening[0].length);
    if (opening[0] === "$${") done += "${";
    else {
      const end = closingBrace(rest);
      done += variableValue(rest.slice(0, end), env);
      rest = rest.slice(end + 1);
    }
  }
  return done + rest;
}

/** A default may hold braces of its own: JSON, or another variable. */
function closingBrace(text: string): number {
  for (let at = 0, open = 1; at < text.length; at++) {
    if (text[at] === "{") open++;
    else if (text[at] === "}" && --open === 0) return at;
  }
  throw invalid(SYNTAX);
}

function variableValue(inside: string, env: NodeJS.ProcessEnv): string {
  const [, name, colon, operator, word = ""] = INSIDE.exec(inside) ?? [];
  if (name === undefined) throw invalid(SYNTAX);
  const value = Object.hasOwn(env, name) ? env[name] : undefined;
  const isLink = value !== undefined && isServiceLink(name, value);
  // As in a shell, an empty value counts only for an operator without a colon.
  const isSet = value !== undefined && !isLink && (value !== "" || colon === "");

  if (operator === "+") return isSet ? expand(word, env) : "";
  if (isSet && isPlaceholder(value)) throw invalid(`The environment variable ${name} ${UNFILLED}.`);
  if (isSet) return value;
  if (operator === "-") return expand(word, env);
  const fault = isLink ? "holds the address that Kubernetes gives a Service, not a port" : "is not set, or is empty";
  throw invalid(`The environment variable ${name} ${fault}. ${word}`.trimEnd());
}
