// The leases that a process holds, in memory that its renewal thread shares. Work may block the event loop the moment it
// starts, so the thread must know of the lease by then, and a message for each would cost more than the claim itself.
//
// The memory comes in pages, each cut into slots of one size. Only the holders' thread writes. A slot is:
//
//   | version | place | key length | extra length | lease length | first renewal | token (16) | key | extra |
//     4 bytes each                                  8 bytes each                   UTF-16
//
// The version is odd while the slot holds a lease, and changes before anything else does. So the renewal thread reads it
// before and after the rest, and ignores a slot that changed meanwhile.

export interface Entry {
  /** Where its renewals go: see `Place`. */
  place: number;
  token: string;
  key: string;
  /** An `ExtraOperation` as JSON; empty for a plain lease. */
  extra: string;
  length: number;
  /** On the clock of `sharedClock`. */
  renewAt: number;
}

const PAGE_BYTES = 64 * 1024;
const SMALLEST_SLOT = 256;
const HEAD_BYTES = 32;
const TOKEN_LENGTH = 16;

/** The size of the slots that have room for this entry. */
export function slotSizeFor({ key, extra }: Entry): number {
  const bytes = HEAD_BYTES + 2 * (TOKEN_LENGTH + key.length + extra.length);
  return bytes <= SMALLEST_SLOT ? SMALLEST_SLOT : 2 ** (32 - Math.clz32(bytes - 1));
}

export function isInUse(version: number): boolean {
  return (version & 1) === 1;
}

export class Page {
  readonly slots: number;
  private readonly integers: Int32Array;
  private readonly doubles: Float64Array;
  private readonly bytes: Buffer;

  constructor(
    readonly slotSize: number,
    readonly memory: SharedArrayBuffer = new SharedArrayBuffer(Math.max(slotSize, PAGE_BYTES)),
  ) {
    this.slots = memory.byteLength / slotSize;
    this.integers = new Int32Array(memory);
    this.doubles = new Float64Array(memory);
    this.bytes = Buffer.from(memory);
  }

  version(slot: number): number {
    return Atomics.load(this.integers, (slot * this.slotSize) / 4);
  }

  /** Returns the slot's new version. */
  write(slot: number, { place, token, key, extra, length, renewAt }: Entry): number {
    const { integers, doubles, bytes } = this;
    const start = slot * this.slotSize;
    integers[start / 4 + 1] = place;
    integers[start / 4 + 2] = key.length;
    integers[start / 4 + 3] = extra.length;
    doubles[start / 8 + 2] = length;
    doubles[start / 8 + 3] = renewAt;
    bytes.write(token + key + extra, start + HEAD_BYTES, "utf16le");
    return (Atomics.add(integers, start / 4, 1) + 1) | 0;
  }

  clear(slot: number): void {
    Atomics.add(this.integers, (slot * this.slotSize) / 4, 1);
  }

  /** Undefined unless the slot still has this version. */
  read(slot: number, version: number): Entry | undefined {
    const start = slot * this.slotSize;
    const [place = 0, keyLength = 0, extraLength = 0] = this.integers.slice(start / 4 + 1, start / 4 + 4);
    const [length = 0, renewAt = 0] = this.doubles.slice(start / 8 + 2, start / 8 + 4);
    const keyEnd = TOKEN_LENGTH + keyLength;
    const text = this.bytes.toString("utf16le", start + HEAD_BYTES, start + HEAD_BYTES + 2 * (keyEnd + extraLength));
    if (this.version(slot) !== version) return undefined;
    const [token, key, extra] = [text.slice(0, TOKEN_LENGTH), text.slice(TOKEN_LENGTH, keyEnd), text.slice(keyEnd)];
    return { place, token, key, extra, length, renewAt };
  }
}
