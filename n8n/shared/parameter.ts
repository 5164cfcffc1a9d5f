// Reads parameters item by item. Asking n8n to evaluate an expression costs more than ten steps in Redis, so what needs
// no evaluation is read here.
import type { IExecuteFunctions } from "n8n-workflow";

/** What dragging a field into a parameter gives. */
const PLAIN_FIELD = /^\{\{\s*\$json((?:\.[a-z_]\w*)+)\s*\}\}$/i;

type Reader<T> = (index: number) => T;

function own(holder: unknown, name: string): unknown {
  return typeof holder === "object" && holder !== null && Object.hasOwn(holder, name)
    ? Reflect.get(holder, name)
    : undefined;
}

/** A field by its name, or by a path as the editor writes it: `body.lines[0]['unit price']`. */
export function fieldOf(json: object, path: string): unknown {
  if (Object.hasOwn(json, path)) return own(json, path);
  const names = Array.from(path.matchAll(/\[(["'])(.*?)\1\]|[^.[\]]+/g), (match) => match[2] ?? match[0]);
  return names.reduce<unknown>(own, json);
}

/** The text of an expression at the even places, and its `{{ }}` parts at the odd ones. */
export function piecesOf(raw: string): string[] {
  return raw.startsWith("=") ? raw.slice(1).split(/(\{\{.*?\}\})/s) : [raw];
}

/** Reads a piece that is plain text, or a plain field that holds text or a number. Anything else gives undefined. */
export function plainPiece(context: IExecuteFunctions, piece: string): Reader<string | number | undefined> {
  const path = PLAIN_FIELD.exec(piece)?.[1]?.slice(1).split(".");
  if (!path || context.isToolExecution()) {
    const text = /[{}\\]/.test(piece) ? undefined : piece;
    return () => text;
  }
  const items = context.getInputData();
  return (index) => {
    const value = path.reduce<unknown>(own, items[index]?.json);
    return typeof value === "string" || typeof value === "number" ? value : undefined;
  };
}

export function parameter<T>(context: IExecuteFunctions, name: string, fallback?: T): Reader<T> {
  const ask = (index: number): T => context.getNodeParameter(name, index, fallback) as T;
  const raw = context.getNodeParameter(name, 0, fallback, { rawExpressions: true });
  if (!JSON.stringify(raw).includes('"=')) {
    const value = ask(0);
    return () => value;
  }
  if (typeof raw !== "string") {
    const fields = Object.keys(raw as object).map((field) => [field, parameter(context, `${name}.${field}`)] as const);
    return (index) => Object.fromEntries(fields.map(([field, read]) => [field, read(index)])) as T;
  }

  const pieces = piecesOf(raw)
    .filter(Boolean)
    .map((piece) => plainPiece(context, piece));
  return (index) => {
    const values = pieces.map((read) => read(index));
    if (values.includes(undefined)) return ask(index);
    return (values.length === 1 ? values[0] : values.join("")) as T;
  };
}
