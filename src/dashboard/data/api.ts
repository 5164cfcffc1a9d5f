// The only way to the service: its public API, with the token in a header.
import { isInteger, isSafeNumber, parse } from "lossless-json";
import { remembered, Store } from "./store.js";

const TIMEOUT = 12_000;

export type Query = Record<string, string | number | boolean | undefined>;

export const token = remembered("token");
/** Why the sign-in page is showing, if there is more to say. */
export const signInProblem = new Store("");
/** What does not answer. */
export const outage = new Store<{ of: "service" | "redis"; detail: string } | undefined>(undefined);

export class ApiError extends Error {
  constructor(
    message: string,
    /** 0 if there was no answer. */
    readonly status: number,
    readonly code = "",
    readonly outcomeUnknown = false,
  ) {
    super(message);
  }

  /** The notice at the top of the page covers these. */
  get isOutage(): boolean {
    return this.status === 0 || this.status === 503;
  }
}

export function queryText(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  return given.length === 0 ? "" : `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

interface Problem {
  status: number;
  code?: string;
  detail?: string;
  outcomeUnknown?: boolean;
}

function errorOf({ status, code, detail, outcomeUnknown }: Problem): ApiError {
  // A proxy answers in words of its own when the service behind it is down, and CLOSED is a service that is stopping.
  if (detail === undefined ? status >= 500 : code === "CLOSED") return unanswered();
  return new ApiError(detail ?? `The answer had status ${status}.`, status, code, outcomeUnknown);
}

function unanswered(): ApiError {
  return new ApiError("The service does not answer.", 0, "", true);
}

/** Any failure as an ApiError. One that is an outage is also noted as such. */
export function noted(thrown: unknown): ApiError {
  const error = thrown instanceof ApiError ? thrown : unanswered();
  if (error.isOutage) {
    const of = error.status === 0 ? "service" : "redis";
    outage.set({ of, detail: error.message });
  }
  return error;
}

export async function send(path: string, init: RequestInit, bearer = token.value): Promise<Response> {
  const response = await fetch(path, { ...init, headers: { authorization: `Bearer ${bearer}` } });
  if (response.ok) return response;
  if (response.status === 401 && path.startsWith("v1/") && bearer === token.value) {
    signInProblem.set("The service no longer accepts this browser's token.");
    token.set("");
  }
  throw errorOf({ ...(await response.json().catch(() => ({}))), status: response.status });
}

export function timeLimit(): AbortSignal {
  return AbortSignal.timeout(TIMEOUT);
}

export async function get<T>(path: string, query: Query = {}): Promise<T> {
  return (await send(`v1/${path}${queryText(query)}`, { signal: timeLimit() })).json();
}

/** For answers that hold users' JSON, where an id may have more digits than a double. Those become bigints. */
export async function getExact<T>(path: string, query: Query): Promise<T> {
  const text = await (await send(`v1/${path}${queryText(query)}`, { signal: timeLimit() })).text();
  return parse(text, null, (digits) => (isInteger(digits) && !isSafeNumber(digits) ? BigInt(digits) : +digits)) as T;
}

export async function post<T>(path: string, body: object): Promise<T> {
  return (await send(`v1/${path}`, { method: "POST", body: JSON.stringify(body), signal: timeLimit() })).json();
}

/** Hands over the lines of a streamed answer as they arrive. */
export async function stream<T>(
  path: string,
  query: Query,
  signal: AbortSignal,
  take: (items: T[]) => void,
): Promise<void> {
  const { body } = await send(`v1/${path}${queryText(query)}`, { signal });
  const reader = (body as NonNullable<typeof body>).pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop() as string;
    const items = lines.map((line) => JSON.parse(line));
    const failure = items.at(-1)?.error ? items.pop().error : undefined;
    take(items);
    if (failure) throw errorOf(failure);
  }
}

export async function list<T>(path: string, query: Query = {}): Promise<T[]> {
  const all: T[] = [];
  await stream<T>(path, query, timeLimit(), (items) => all.push(...items));
  return all;
}
