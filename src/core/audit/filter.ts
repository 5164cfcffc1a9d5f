import { type Key, keyText } from "../key.js";
import type { Entry } from "./entry.js";
import type { AuditEvent } from "./types.js";

interface Filter {
  key?: Key | undefined;
  prefix?: string | undefined;
  action?: string | undefined;
  outcome?: string | undefined;
}

/** Returns the function that picks an entry's wanted events. */
export function eventPicker({ key, prefix, action, outcome }: Filter): (entry: Entry) => AuditEvent[] {
  if ([key, prefix, action, outcome].every((part) => part === undefined)) return (entry) => entry.events();
  // A list or schedule is logged under its name as it is, which for a few strings differs from a key's spelling.
  const spellings = key === undefined ? undefined : [keyText(key), key];
  const plain = typeof key === "string" && key !== spellings?.[0] ? "" : (spellings?.[0] ?? prefix ?? "");
  const mention = Buffer.from(JSON.stringify(plain).slice(1, -1));
  const isWanted = (event: AuditEvent): boolean =>
    (spellings === undefined || spellings.includes(event.key)) &&
    (prefix === undefined || event.key.startsWith(prefix)) &&
    (action === undefined || event.action === action || event.action.startsWith(`${action}.`)) &&
    (outcome === undefined || event.outcome === outcome);
  return (entry) => (entry.mayMention(mention) ? entry.events().filter(isWanted) : []);
}
