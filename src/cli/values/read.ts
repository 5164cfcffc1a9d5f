import { isUtf8 } from "node:buffer";
import { OnceguardError } from "../../core/index.js";

const MAX_BYTES = 128 * 1024 * 1024;
const LF = 10;
const CR = 13;

/** A line that is not UTF-8 stays bytes: it is refused as a row, where decoding would have altered it in silence. */
export type InputValue = string | Buffer;

/**
 * The values in a stream, in groups as they arrive. Lines end in LF, CRLF or CR, and a leading byte order mark is no part
 * of the first. With `nul`, values end in NUL and every other byte is kept. node:readline would alter what is not UTF-8.
 */
export async function* readValues(stream: AsyncIterable<Buffer>, nul: boolean): AsyncGenerator<InputValue[]> {
  let pieces: Buffer[] = [];
  let held = 0;
  let mayHaveMark = !nul;
  let isAfterCr = false;

  function take(): InputValue[] {
    const bytes = Buffer.concat(pieces);
    const start = mayHaveMark && bytes.toString("utf8", 0, 3) === "\uFEFF" ? 3 : 0;
    [pieces, held, mayHaveMark] = [[], 0, false];
    const values = split(bytes.subarray(start), nul ? "\0" : bytes.includes(CR) ? /\r\n?|\n/ : "\n");
    if (values.at(-1) === "") values.pop();
    return values;
  }

  for await (const received of stream) {
    // A CRLF may be cut in two, and its line has been taken already.
    const chunk: Buffer = isAfterCr && received[0] === LF ? received.subarray(1) : received;
    isAfterCr = !nul && received.at(-1) === CR;
    const end = (nul ? chunk.lastIndexOf(0) : Math.max(chunk.lastIndexOf(LF), chunk.lastIndexOf(CR))) + 1;
    if (end > 0) {
      pieces.push(chunk.subarray(0, end));
      yield take();
    }
    pieces.push(chunk.subarray(end));
    held += chunk.length - end;
    if (held > MAX_BYTES) throw new OnceguardError("LIMIT_EXCEEDED", "A line of the input is longer than 128 MiB.");
  }
  yield take();
}

function split(bytes: Buffer, separator: string | RegExp): InputValue[] {
  if (isUtf8(bytes)) return bytes.toString().split(separator);
  const parts = bytes.toString("latin1").split(separator);
  return parts.map((part) => Buffer.from(part, "latin1")).map((part) => (isUtf8(part) ? part.toString() : part));
}
