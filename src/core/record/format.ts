// Reads a record, which format.lua draws and writes.

export const DONE = 1;
export const DONE_LARGE = 2;
/** A longer result is a large value. once/batch.lua knows this too. */
export const INLINE_BYTES = 4096;

const FINGERPRINT_AT = 27;

export interface StoredRecord {
  kind: number;
  expiresAt: number;
  fence: number;
  attempt: number;
  owner: number;
  endedAt: number;
  fingerprint: string;
  /** With `link`, the name of this number makes the whole link: see names.lua. */
  linkNumber: string | undefined;
  link: string;
  value: string;
}

function linkLengthAt(record: Buffer): number {
  return FINGERPRINT_AT + 1 + record.readUInt8(FINGERPRINT_AT);
}

function valueAt(record: Buffer): number {
  const at = linkLengthAt(record);
  return at + 2 + record.readUInt16LE(at);
}

export function valueIn(record: Buffer): string {
  return record.toString("utf8", valueAt(record));
}

/** `reference` is the value of a DONE_LARGE record. */
export function readReference(reference: string): [size: number, name: string] {
  const [size, name = ""] = reference.split(" ");
  return [Number(size), name];
}

export function decodeRecord(record: Buffer): StoredRecord {
  const [linkAt, linkEnd] = [linkLengthAt(record) + 2, valueAt(record)];
  const numberEnd = linkAt < linkEnd ? record.subarray(0, linkEnd).indexOf(255, linkAt) : -1;
  return {
    kind: record.readUInt8(0),
    expiresAt: record.readUIntLE(1, 6),
    fence: record.readDoubleLE(7),
    attempt: record.readUInt16LE(15),
    owner: record.readUInt32LE(17),
    endedAt: record.readUIntLE(21, 6),
    fingerprint: record.toString("utf8", FINGERPRINT_AT + 1, linkAt - 2),
    linkNumber: numberEnd < 0 ? undefined : record.toString("latin1", linkAt, numberEnd),
    link: record.toString("utf8", numberEnd < 0 ? linkAt : numberEnd + 1, linkEnd),
    value: valueIn(record),
  };
}
