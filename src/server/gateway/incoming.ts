// A sender's request, and the paths that pick values out of it.
import type { IncomingHttpHeaders } from "node:http";
import { parse as parseForm } from "node:querystring";
import { hasCode, invalid, shown } from "../../core/index.js";
import { unpacked } from "../bodies.js";
import { parseJson } from "../json.js";

const STARTS_AS_JSON = /^\s*[[{]/;
const LOOKS_LIKE_FORM = /^[^\s=&<]+=\S*$/;

export class Incoming {
  #content: { value: unknown } | undefined;

  constructor(
    readonly method: string,
    /** As it was sent, without the "?". */
    readonly query: string,
    readonly headers: IncomingHttpHeaders,
    /** As it was sent, which is what is signed, stored and forwarded. */
    readonly body: Buffer,
    private readonly unpack = (): Buffer => unpacked(body, headers["content-encoding"], body.length),
  ) {}

  get unpackedBody(): Buffer {
    return this.unpack();
  }

  header(name: string): string | undefined {
    const value = this.headers[name];
    return typeof value === "string" ? value : undefined;
  }

  get parameters(): Record<string, unknown> {
    return formFields(this.query);
  }

  /** The JSON or form fields of the body, or undefined if it is neither. It is parsed only if something asks. */
  get content(): unknown {
    this.#content ??= { value: this.#parse() };
    return this.#content.value;
  }

  get isMultipart(): boolean {
    return this.#hasType("multipart/form-data");
  }

  /** Must have been awaited before `content` is asked of a multipart body. Files are left out. */
  async readMultipart(): Promise<void> {
    const parts = new Response(this.unpackedBody, {
      headers: { "content-type": this.header("content-type") as string },
    });
    const fields = await parts.formData().catch(() => undefined);
    const texts = fields && [...fields].filter((field): field is [string, string] => typeof field[1] === "string");
    this.#content = { value: texts && formFields(String(new URLSearchParams(texts))) };
  }

  #hasType(type: string): boolean {
    return this.header("content-type")?.slice(0, type.length).toLowerCase() === type;
  }

  #parse(): unknown {
    const text = this.unpackedBody.toString();
    // Senders mislabel JSON often enough that its first character is the better guide.
    if (STARTS_AS_JSON.test(text)) return jsonOrNothing(text);
    const isForm = this.header("content-type")
      ? this.#hasType("application/x-www-form-urlencoded")
      : LOOKS_LIKE_FORM.test(text);
    return isForm ? formFields(text) : undefined;
  }
}

function formFields(text: string): Record<string, unknown> {
  return parseForm(text, "&", "=", { maxKeys: 0 });
}

function jsonOrNothing(text: string): unknown {
  try {
    // trimStart also drops a byte order mark.
    return parseJson(text.trimStart());
  } catch (error) {
    if (hasCode(error, "INVALID_ARGUMENT")) return undefined;
    throw error;
  }
}

/** Such as `header.x-event-id`, `query.id`, `body.order.id`, `body.items.0.sku` or `body.events.*.id`. */
export class Path {
  readonly source: "header" | "query" | "body";
  readonly steps: string[];
  /** Whether a `*` makes it stand for several values. */
  readonly isPlural: boolean;

  constructor(readonly text: string) {
    const [first = "", ...steps] = text
      .trim()
      .replace(/\[(\d+|\*)\](?=[.[]|$)/g, ".$1")
      .split(/(?<!\\)\./)
      .map((step) => step.replaceAll("\\.", "."));
    const source = first.toLowerCase().replace(/^headers$/, "header");
    if ((source !== "header" && source !== "query" && source !== "body") || steps.includes("")) {
      throw invalid(`${shown(text)} is not a path such as body.order.id, header.x-event-id or query.id.`);
    }
    this.source = source;
    this.steps = source === "header" && steps.length > 0 ? [steps.join(".").toLowerCase()] : steps;
    this.isPlural = this.steps.includes("*");
  }

  /** One value, or with `*` one for each element. Whatever is missing is undefined. */
  valuesIn(incoming: Incoming): unknown[] {
    const { source } = this;
    let values = [source === "body" ? incoming.content : source === "query" ? incoming.parameters : incoming.headers];
    for (const step of this.steps) {
      values = step === "*" ? values.flatMap(elementsOf) : values.map((value) => fieldOf(value, step));
    }
    return values;
  }
}

/** A path may lead into a string that holds JSON, as form fields often do. */
function opened(value: unknown): unknown {
  return typeof value === "string" && STARTS_AS_JSON.test(value) ? jsonOrNothing(value) : value;
}

export function fieldOf(value: unknown, name: string): unknown {
  const holder = opened(value);
  const isThere = typeof holder === "object" && holder !== null && Object.hasOwn(holder, name);
  return isThere ? (holder as Record<string, unknown>)[name] : undefined;
}

function elementsOf(value: unknown): unknown[] {
  const list = opened(value);
  return Array.isArray(list) ? list : [undefined];
}
