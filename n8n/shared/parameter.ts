import type { IExecuteFunctions } from "n8n-workflow";

/** What dragging a field into a parameter gives. */
const PLAIN_FIELD = /^=\{\{\s*\$json((?:\.[a-z_]\w*)+)\s*\}\}$/i;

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

/**
 * Reads a parameter item by item. Asking n8n costs more than a step in Redis, so a parameter without an expression is
 * read once, and a plain field that holds text or a number is read from the item.
 */
export function parameter<T>(context: IExecuteFunctions, name: string, fallback?: T): (index: number) => T {
  const read = (index: number): T => context.getNodeParameter(name, index, fallback) as T;
  const raw = context.getNodeParameter(name, 0, fallback, { rawExpressions: true });
  if (!JSON.stringify(raw).includes('"=')) {
    const value = read(0);
    return () => value;
  }

  const path = typeof raw === "string" ? PLAIN_FIELD.exec(raw)?.[1]?.slice(1).split(".") : undefined;
  if (!path || context.isToolExecution?.()) return read;
  const items = context.getInputData();
  return (index) => {
    const value = path.reduce<unknown>(own, items[index]?.json);
    return typeof value === "string" || typeof value === "number" ? (value as T) : read(index);
  };
}
