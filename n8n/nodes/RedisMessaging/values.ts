// Redis holds text. These are the only places where it is made from, or read as, anything else.

/** The exact text, and with `parseJson` what it says. */
export function received(field: "value" | "message", text: string, parseJson: boolean | undefined): object {
  return parseJson ? { [field]: text, data: readJson(text) } : { [field]: text };
}

function readJson(text: string): unknown {
  try {
    return JSON.parse(text, (_, value, parsed?: { source?: string }) =>
      Number.isInteger(value) && !Number.isSafeInteger(value) ? (parsed?.source ?? value) : value,
    );
  } catch {
    return null;
  }
}

/** An expression may give a number or an object. A missing value stays missing, for the core to refuse. */
export function asText(value: unknown): string {
  return (typeof value === "string" || value === undefined || value === null ? value : JSON.stringify(value)) as string;
}
