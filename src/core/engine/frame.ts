// A batch on the wire. open.lua and close.lua are the other end.
//
//   KEYS     the program's keys, then any that operations touch
//   ARGV[1]  18 bytes an operation:  | params number | payload number, or 0 | token (16) |
//   ARGV[2]  the operations' keys, as a JSON array
//   ARGV[3]  each distinct params text, one a line
//   ARGV[4]  a letter or a dash for each of: Distinct keys (or Many repeated), Resent after a lost reply,
//            Audited by the script, WAIT follows, Count the replicas. If an operation asks for a lease, then the time
//            after which none is to be granted
//   ARGV[5…] payloads
//
//   reply     [results, outcomes, now, createdAt, sweep due, replicas, had replicas, detail…]
//   results   doubles:  | events before | audit bytes before | ran | stopped | failed |
//             then two an operation:  | params number + 2^8 × (flags + outcome number) + 2^16 × count | fence |
//   outcomes  the outcome words with spaces between; on a second line, any extra events as JSON
import { forLatest } from "../latest.js";
import type { Argument } from "../redis/connection.js";
import type { ExtraEvent, Operation, Reply } from "./operation.js";

/** Params and payload numbers are single bytes. */
export const MAX_OPERATIONS = 255;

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
  /** On Redis's clock. By then the caller has given up, and would never end a lease that it was granted. */
  grantsUntil: number;
}

export function encodeBatch(
  programKeys: string[],
  { isAudited, waits, countsReplicas, grantsUntil }: BatchMode,
  batch: readonly { operation: Operation; resent: boolean }[],
): Argument[] {
  const paramsNumbers = new Map<string, number>();
  const keys: string[] = [];
  const payloads: Argument[] = [];
  let declared: Set<string> | undefined;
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
    if (operation.touches !== undefined) {
      declared ??= new Set();
      for (const key of operation.touches) declared.add(key);
    }
  }
  const redisKeys = declared === undefined ? programKeys : [...programKeys, ...declared];
  const params = [...paramsNumbers.keys()].join("\n");
  // Text is quicker to send, but is one byte a character only below 128.
  const headBytes = batch.length < 128 ? heads : Buffer.from(heads, "latin1");
  const repeats = keys.length === 1 ? 0 : keys.length - new Set(keys).size;
  const spread = repeats === 0 ? "D" : repeats * 4 >= keys.length ? "M" : "-";
  const mode = `${spread}${anyResent ? "R" : "-"}${isAudited ? "A" : "-"}${waits ? "W" : "-"}${countsReplicas ? "C" : "-"}`;
  const deadline = asksForLease ? Math.ceil(grantsUntil) : "";
  return [redisKeys.length, ...redisKeys, headBytes, JSON.stringify(keys), params, mode + deadline, ...payloads];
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
