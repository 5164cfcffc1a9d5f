// A batch on the wire. open.lua, run.lua and close.lua are the other end.
//
//   KEYS     the program's keys, then those that operations touch
//   ARGV[1]  18 bytes for each operation:  | params number | payload number, or 0 | token (16) |
//   ARGV[2]  the operations' keys, as a JSON array
//   ARGV[3]  each distinct params text, one a line
//   ARGV[4]  the sum of the MODE flags, and 64 × the time after which no lease is granted, if one is asked for
//   ARGV[5]  a JSON array: the wake-up channel, then for each operation where its touches start in KEYS
//   ARGV[6…] payloads
//
//   reply     [results, outcomes, now, created at, sweep due, replicas, had replicas, detail…]
//   results   doubles:  | events before | audit bytes before | ran | stopped | failed |
//             then two for each operation:  | params number + 2^8 × (flags + outcome number) + 2^16 × count | fence |
//   outcomes  the outcome words with spaces between; on a second line, any extra events as JSON
import { forLatest } from "../latest.js";
import type { Argument } from "../redis/connection.js";
import type { ExtraEvent, Operation, Reply } from "./operation.js";

/** Params and payload numbers are single bytes. */
export const MAX_OPERATIONS = 255;

const MODE = { resent: 1, audited: 2, waits: 4, countsReplicas: 8, repeatsKeys: 16, migrates: 32 };
const NO_TOKEN = " ".repeat(16);
const LONG_TEXT = 16 * 1024;
const TOTALS_SIZE = 40;
const RESULT_SIZE = 16;
const UNLOGGED = 64;
const HAS_DETAIL = 128;

export type BatchReply = [
  results: Buffer,
  outcomes: Buffer,
  now: Reply,
  createdAt: Reply,
  sweepDue: Reply,
  /** How many are online; -1 if they were not counted. */
  replicas: Reply,
  /** 1 if the primary has had any lately. */
  hadReplicas: Reply,
  ...details: Reply[],
];
export const FIRST_DETAIL = 7;

interface BatchMode {
  isAudited: boolean;
  waits: boolean;
  countsReplicas: boolean;
  migrates: boolean;
  wakeChannel: string;
  /** On Redis's clock. By then the caller has given up, and would never end a lease that it was granted. */
  grantsUntil: number;
}

export function encodeBatch(
  programKeys: string[],
  { isAudited, waits, countsReplicas, migrates, wakeChannel, grantsUntil }: BatchMode,
  batch: readonly { operation: Operation; resent: boolean }[],
): Argument[] {
  const paramsNumbers = new Map<string, number>();
  const keys: string[] = [];
  const payloads: Argument[] = [];
  let redisKeys = programKeys;
  let names = `["${wakeChannel}"`;
  let lastTouches: readonly string[] | undefined;
  let touchesAt = 0;
  let heads = "";
  let anyResent = false;
  let asksForLease = false;

  for (const { operation, resent } of batch) {
    anyResent ||= resent;
    let paramsNumber = paramsNumbers.get(operation.params.text);
    if (paramsNumber === undefined) {
      paramsNumber = paramsNumbers.size + 1;
      paramsNumbers.set(operation.params.text, paramsNumber);
      asksForLease ||= operation.params.asksForLease;
    }
    const payloadNumber = operation.payload === undefined ? 0 : payloads.push(cheapestForm(operation.payload));
    heads += String.fromCharCode(paramsNumber, payloadNumber) + (operation.token ?? NO_TOKEN);
    keys.push(operation.key);
    const { touches } = operation;
    if (touches !== undefined && touches !== lastTouches) {
      if (lastTouches === undefined) {
        redisKeys = [...programKeys];
        names += ",0".repeat(keys.length - 1);
      }
      [lastTouches, touchesAt] = [touches, redisKeys.length + 1];
      for (const key of touches) redisKeys.push(key);
    }
    if (lastTouches !== undefined) names += `,${touchesAt}`;
  }
  const params = [...paramsNumbers.keys()].join("\n");
  // Text is quicker to send, but is one byte a character only below 128.
  const headBytes = batch.length < 128 ? heads : Buffer.from(heads, "latin1");
  const repeats = keys.length === 1 ? 0 : keys.length - new Set(keys).size;
  const mode =
    (anyResent ? MODE.resent : 0) +
    (isAudited ? MODE.audited : 0) +
    (waits ? MODE.waits : 0) +
    (countsReplicas ? MODE.countsReplicas : 0) +
    (repeats * 4 >= keys.length ? MODE.repeatsKeys : 0) +
    (migrates ? MODE.migrates : 0) +
    (asksForLease ? 64 * Math.ceil(grantsUntil) : 0);
  return [redisKeys.length, ...redisKeys, headBytes, JSON.stringify(keys), params, mode, `${names}]`, ...payloads];
}

/** The client joins text into one string before it writes it, which for long text costs more than a Buffer does. */
function cheapestForm(payload: string | Buffer): string | Buffer {
  return typeof payload === "string" && payload.length > LONG_TEXT ? Buffer.from(payload) : payload;
}

/** The results of a batch, as its reply and its audit entry both hold them. */
export class Results {
  readonly length: number;
  readonly extraEvents: readonly ExtraEvent[];
  private readonly view: DataView;
  private readonly outcomes: string[];

  constructor(results: Buffer, outcomes: Buffer) {
    this.length = (results.length - TOTALS_SIZE) / RESULT_SIZE;
    this.view = new DataView(results.buffer, results.byteOffset, results.length);
    [this.outcomes, this.extraEvents] = readOutcomes(outcomes.toString());
  }

  /** How many events the partition had logged before this batch. */
  get eventsBefore(): number {
    return this.double(0);
  }

  /** The partition's running totals after this batch. */
  get totals(): [ran: number, stopped: number, failed: number] {
    return [this.double(16), this.double(24), this.double(32)];
  }

  paramsIndex(index: number): number {
    return (this.code(index) & 0xff) - 1;
  }

  outcome(index: number): string {
    return this.outcomes[(this.flags(index) & (UNLOGGED - 1)) - 1] as string;
  }

  isLogged(index: number): boolean {
    return (this.flags(index) & UNLOGGED) === 0;
  }

  hasDetail(index: number): boolean {
    return (this.flags(index) & HAS_DETAIL) !== 0;
  }

  fence(index: number): number {
    return this.double(TOTALS_SIZE + index * RESULT_SIZE + 8);
  }

  count(index: number): number {
    return Math.floor(this.code(index) / 0x10000);
  }

  private flags(index: number): number {
    return (this.code(index) >> 8) & 0xff;
  }

  private code(index: number): number {
    return this.double(TOTALS_SIZE + index * RESULT_SIZE);
  }

  private double(offset: number): number {
    return this.view.getFloat64(offset, true);
  }
}

const readOutcomes = forLatest((text: string): [string[], ExtraEvent[]] => {
  const [words = "", extra = "[]"] = text.split("\n");
  return [words.split(" "), JSON.parse(extra)];
});
