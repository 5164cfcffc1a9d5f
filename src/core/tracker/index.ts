import { invalid } from "../errors.js";
import { nameText } from "../key.js";
import { optional, optionsReader, text } from "../options.js";
import type { Session } from "../session.js";
import { readRequest } from "./request.js";
import { Tracker } from "./tracker.js";
import type { Track, TrackOptions } from "./types.js";

/** The link is stored and published, so a user name, password or query in the address is left out of it. */
function n8nUrlRule(given: unknown, name: string): string {
  const address = text()(given, name).trim();
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) {
    throw invalid(`${name} must be the address of n8n, such as "https://n8n.example.com".`);
  }
  const { origin, pathname } = new URL(address);
  return origin + pathname.replace(/\/+$/, "");
}

const readOptions = optionsReader("track", {
  channel: (given: unknown = "redis-audit-log") => nameText(given, "channel"),
  n8nUrl: optional(n8nUrlRule),
  workflowName: optional(text()),
});

export function createTracker(session: Session): Track {
  const tracker = new Tracker(session);
  return ((requests: unknown, options?: TrackOptions): Promise<unknown> => {
    try {
      const settings = readOptions(options);
      return Array.isArray(requests) ? tracker.many(requests, settings) : tracker.one(readRequest(requests), settings);
    } catch (error) {
      return Promise.reject(error);
    }
  }) as Track;
}
