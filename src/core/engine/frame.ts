// A batch on the wire. script.lua is the other end.
//
//   KEYS     the program's keys, then those that operations touch
//   ARGV[1]  | resent | audited | WAIT follows | count the replicas | keys repeat: 1 some, 2 many | migrates |
//            | log2 of the bytes that the batch may add |
//            then for each group of operations in a row:  | params number | how many | they have payloads | token (16) |
//   ARGV[2]  the operations' keys, as a JSON array
//   ARGV[3]  each distinct params text, one a line
//   ARGV[4]  if an operation starts work, the time after which no lease is granted
//   ARGV[5]  a JSON array: the wake-up channel, then for each operation where its touches start in KEYS
//   ARGV[6…] payloads
//
//   reply     [results, outcomes, now, created at, sweep due, replicas, had replicas, detail…]
//   results   doubles:  | events before | audit bytes before | ran | stopped | failed |
//             then two for each operation, which also stand for that many like ones after it:
//             | params number + 2^8 × (flags + outcome number) + 2^16 × count + 2^44 × how many more | fence |
//   outcomes  the outcome words with spaces between; on a second line, any extra events as JSON
import { forLatest } from "../latest.js";
import type { Argument } from "../redis/connection.js";
import type { ExtraEvent, Operation, Reply } from "./operation.js";

/** Params numbers are single bytes. */
export const MAX_OPERATIONS = 255;

/** Below 128, so that text can carry the number. */
const MAX_GROUP = 127;
const STORED_OVERHEAD = 256;
const NO_TOKEN = " ".repeat(16);
const LONG_TEXT = 16 * 1024;
const TOTALS_SIZE = 40;
const RESULT_SIZE = 16;
const MORE = 2 ** 44;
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

interface Sent {
  operation: Operation;
  resent: boolean;
}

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
  batch: readonly Sent[],
): Argument[] {
  const keys = batch.map(({ operation }) => operation.key);
  const repeated = keys.length === 1 ? 0 : keys.length - new Set(keys).size;
  const repeats = repeated === 0 ? 0 : repeated * 4 >= keys.length ? 2 : 1;
  const paramsNumbers = new Map<string, number>();
  const payloads: Argument[] = [];
  let groups = "";
  let bytes = 0;
  let anyResent = false;
  let startsWork = false;

  for (let index = 0; index < batch.length; ) {
    const { params, token, payload } = (batch[index] as Sent).operation;
    const first = index;
    // A script decides a group's keys together, so they must differ.
    const end = Math.min(batch.length, index + (repeats > 0 ? 1 : MAX_GROUP));
    for (; index < end; index++) {
      const { operation, resent } = batch[index] as Sent;
      const isAlike = operation.params === params && operation.token === token;
      if (!isAlike || (operation.payload === undefined) !== (payload === undefined)) break;
      anyResent ||= resent;
      bytes += STORED_OVERHEAD + 2 * operation.key.length + (operation.payload?.length ?? 0) + (operation.weight ?? 0);
      if (operation.payload !== undefined) payloads.push(cheapestForm(operation.payload));
    }
    const paramsNumber = paramsNumbers.get(params.text) ?? paramsNumbers.size + 1;
    if (paramsNumber > paramsNumbers.size) paramsNumbers.set(params.text, paramsNumber);
    startsWork ||= params.startsWork;
    groups += String.fromCharCode(paramsNumber, index - first, Number(payload !== undefined)) + (token ?? NO_TOKEN);
  }

  const heads =
    String.fromCharCode(
      +anyResent,
      +isAudited,
      +waits,
      +countsReplicas,
      repeats,
      +migrates,
      Math.ceil(Math.log2(bytes)),
    ) + groups;
  const [redisKeys, starts] = touchedKeys(programKeys, batch);
  return [
    redisKeys.length,
    ...redisKeys,
    // Text is quicker to send, but is one byte a character only below 128.
    paramsNumbers.size < 128 ? heads : Buffer.from(heads, "latin1"),
    JSON.stringify(keys),
    [...paramsNumbers.keys()].join("\n"),
    startsWork ? Math.ceil(grantsUntil) : "",
    `["${wakeChannel}"${starts}]`,
    ...payloads,
  ];
}

/** All of KEYS, and for ARGV[5] where each operation's start. */
function touchedKeys(programKeys: string[], batch: readonly Sent[]): [keys: string[], starts: string] {
  if (batch.every(({ operation }) => operation.touches === undefined)) return [programKeys, ""];
  const keys = [...programKeys];
  let starts = "";
  let last: readonly string[] | undefined;
  let start = 0;
  for (const { operation } of batch) {
    if (operation.touches !== last) {
      [last, start] = [operation.touches, keys.length + 1];
      for (const key of last ?? []) keys.push(key);
    }
    starts += `,${start}`;
  }
  return [keys, starts];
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
  /** For each operation, where its two numbers are. */
  private readonly offsets: number[] = [];

  constructor(results: Buffer, outcomes: Buffer) {
    this.view = new DataView(results.buffer, results.byteOffset, results.length);
    [this.outcomes, this.extraEvents] = readOutcomes(outcomes.toString());
    for (let offset = TOTALS_SIZE; offset < results.length; offset += RESULT_SIZE) {
      for (let more = Math.floor(this.double(offset) / MORE); more >= 0; more--) this.offsets.push(offset);
    }
    this.length = this.offsets.length;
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
    return this.double((this.offsets[index] as number) + 8);
  }

  count(index: number): number {
    return Math.floor(this.code(index) / 0x10000) & 0xfffffff;
  }

  private flags(index: number): number {
    return (this.code(index) >> 8) & 0xff;
  }

  private code(index: number): number {
    return this.double(this.offsets[index] as number);
  }

  private double(offset: number): number {
    return this.view.getFloat64(offset, true);
  }
}

const readOutcomes = forLatest((text: string): [string[], ExtraEvent[]] => {
  const [words = "", extra = "[]"] = text.split("\n");
  return [words.split(" "), JSON.parse(extra)];
});
