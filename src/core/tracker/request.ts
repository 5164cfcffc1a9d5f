// Requests come from n8n expressions, so numbers arrive as text, objects as JSON, and missing fields as null or "".
import { isTooDeep, tooDeep } from "../depth.js";
import { parseDuration } from "../duration.js";
import { invalid, shown } from "../errors.js";
import { MAX_KEY_LENGTH, partText, withinLength } from "../key.js";
import { isObject, readJson, writeJson } from "./json.js";
import type { ParentExecution, TrackAction } from "./types.js";

const DEFAULT_TTL = 1_250_000;
const MAX_TTL = 100 * 365 * 86_400;
const MAX_RUN_LENGTH = 16 * 1024;
const MAX_VALUE_LENGTH = 1024 * 1024;

const ACTIONS: readonly unknown[] = ["check", "add", "update", "delete"];
const FIELDS = new Set(["action", "keyPrefix", "itemId", "keySuffix", "TTL", "parentExecution", "updateValue"]);
const FIELDS_BY_LOWER_CASE = new Map([...FIELDS].map((name) => [name.toLowerCase(), name]));

export interface Request {
  action: TrackAction;
  keyPrefix: string;
  keySuffix: string;
  /** As it was given, for the response. */
  itemId: string | number;
  /** "prefix:id:", which all of the item's keys begin with. */
  stem: string;
  key: string;
  ttl: number;
  /** `parentExecution` as JSON. */
  run: string;
  update: Update | undefined;
}

export interface Update {
  json: string;
  /** Those of the value, if it is an object. */
  fields: Record<string, unknown>;
}

export function readRequest(request: unknown): Request {
  if (!isObject(request)) throw invalid(`A tracker request must be an object; got ${shown(request)}.`);
  const given = withExactNames(request);
  const action = actionOf(given.action);
  const id = partText(given.itemId, "itemId");
  const keyPrefix = isMissing(given.keyPrefix) ? "" : partText(given.keyPrefix, "keyPrefix");
  const keySuffix = isMissing(given.keySuffix) ? "" : partText(given.keySuffix, "keySuffix");
  const stem = `${keyPrefix}:${id}:`;
  if (stem.startsWith("onceguard:{"))
    throw invalid('Keys that begin with "onceguard:{" are reserved. Change keyPrefix.');
  return {
    action,
    keyPrefix,
    keySuffix,
    itemId: typeof given.itemId === "number" ? given.itemId : id,
    stem,
    key: withinLength(stem + keySuffix, MAX_KEY_LENGTH, "The key keyPrefix:itemId:keySuffix"),
    ttl: ttlOf(given.TTL),
    run: runJson(given.parentExecution),
    update: action === "update" ? updateOf(given.updateValue, keySuffix) : undefined,
  };
}

/** The run that a request or a stored value names, if any. n8n's own metadata calls the id `executionId`. */
export function runOf(given: unknown): ParentExecution | undefined {
  const run = typeof given === "string" ? readJson(given) : given;
  if (!isObject(run)) return undefined;
  return run.id === undefined && run.executionId !== undefined
    ? ({ id: run.executionId, ...run } as ParentExecution)
    : run;
}

function isMissing(given: unknown): boolean {
  return given === undefined || given === null || given === "";
}

/** Ignoring `ttl` or `itemID` would silently use another time or key. */
function withExactNames(request: Record<string, unknown>): Record<string, unknown> {
  let exact = request;
  for (const name in request) {
    const meant = FIELDS.has(name) ? undefined : FIELDS_BY_LOWER_CASE.get(name.toLowerCase());
    if (meant !== undefined && isMissing(exact[meant])) exact = { ...exact, [meant]: request[name] };
  }
  return exact;
}

function actionOf(given: unknown): TrackAction {
  const action = typeof given === "string" && !ACTIONS.includes(given) ? given.trim().toLowerCase() : given;
  if (ACTIONS.includes(action)) return action as TrackAction;
  throw invalid(`action must be "check", "add", "update" or "delete"; got ${shown(given)}.`);
}

function ttlOf(given: unknown): number {
  let seconds = given ?? 0;
  if (typeof given === "string") {
    if (/^\s*(?:\d+(?:\.\d+)?)?\s*$/.test(given)) seconds = Number(given);
    else if (/^\s*\d.*[a-z]\s*$/i.test(given.slice(0, 64))) seconds = parseDuration(given, "TTL") / 1000;
  }
  if (typeof seconds === "number" && seconds >= 0 && seconds <= MAX_TTL) return Math.ceil(seconds) || DEFAULT_TTL;
  throw invalid(
    `TTL must be a number of seconds from 0 to ${MAX_TTL}, or a duration such as "2h"; got ${shown(given)}.`,
  );
}

function runJson(given: unknown): string {
  if (isMissing(given) || given === "null") return "null";
  const run = runOf(typeof given === "string" ? withinLength(given, MAX_RUN_LENGTH, "parentExecution").trim() : given);
  if (run !== undefined) return withinLength(writeJson(run, "parentExecution"), MAX_RUN_LENGTH, "parentExecution");
  throw invalid(`parentExecution must be an object with id and workflowId, or that as JSON; got ${shown(given)}.`);
}

function updateOf(given: unknown, keySuffix: string): Update {
  const value = isMissing(given) ? { status: keySuffix } : given;
  if (typeof value === "string") {
    const json = withinLength(value, MAX_VALUE_LENGTH, "updateValue").trim();
    const parsed = readJson(json);
    if (isTooDeep(parsed, json)) throw tooDeep("updateValue");
    // Stored as it came, so that long numbers keep their digits.
    if (typeof parsed === "object" && parsed !== null) return { json, fields: isObject(parsed) ? parsed : {} };
    if (json[0] === "{") throw invalid(`updateValue begins like a JSON object, but is not valid JSON.`);
  }
  const json = withinLength(writeJson(value, "updateValue"), MAX_VALUE_LENGTH, "updateValue");
  return { json, fields: isObject(value) ? value : {} };
}
