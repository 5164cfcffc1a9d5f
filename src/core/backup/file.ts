// A backup file is JSON Lines in gzip:
//
//   {"onceguard":"backup","version":1}
//   ["CHECKSUM",ITEM]                     one for each item of items.ts, of which the last is the end mark
//
// Each checksum covers its item and the checksum before it. So nothing damaged is ever acted on, even from a pipe.
import { createHash } from "node:crypto";
import { Readable, type Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { invalid, OnceguardError } from "../errors.js";
import type { Item } from "./items.js";

const VERSION = 1;
const SIGNATURE = '{"onceguard":"backup","version":';
const SUM_LENGTH = 16;
const ITEM_AT = '["",'.length + SUM_LENGTH;
const CHUNK_SIZE = 256 * 1024;

function lineOf(previousLine: string, json: string): string {
  const sum = createHash("sha256").update(previousLine.slice(0, ITEM_AT)).update(json).digest("hex");
  return `["${sum.slice(0, SUM_LENGTH)}",${json}]`;
}

export function writeItems(items: AsyncIterable<Item>, output: Writable, signal?: AbortSignal): Promise<void> {
  async function* lines(): AsyncGenerator<string> {
    yield `${SIGNATURE}${VERSION}}\n`;
    let line = "";
    for await (const item of items) {
      line = lineOf(line, JSON.stringify(item));
      yield `${line}\n`;
    }
  }
  const gzip = createGzip({ level: 1, chunkSize: CHUNK_SIZE });
  return pipeline(Readable.from(lines(), { highWaterMark: 2 }), gzip, output, { signal });
}

/** Ends without an error only if the file is whole. */
export async function* readItems(input: Readable): AsyncGenerator<Item> {
  let previous: string | undefined;
  let item: Item | undefined;
  try {
    for await (const line of linesOf(input)) {
      if (previous === undefined) {
        checkVersion(line);
        previous = "";
        continue;
      }
      const json = line.slice(ITEM_AT, -1);
      if (item?.type === "end" || line !== lineOf(previous, json)) throw damaged("a checksum does not match");
      [previous, item] = [line, JSON.parse(json) as Item];
      yield item;
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (!code?.startsWith("Z_")) throw error;
    if (/header/.test(message) && previous === undefined) throw notABackup();
    if (code !== "Z_BUF_ERROR") throw damaged(message);
    item = undefined;
  } finally {
    input.destroy();
  }
  if (item?.type !== "end") throw damaged(previous === undefined ? "it is empty or cut short" : "it is cut short");
}

/** Node's readline reads a thousand lines ahead, and a line can hold megabytes. */
async function* linesOf(input: Readable): AsyncGenerator<string> {
  const gunzip = createGunzip({ chunkSize: CHUNK_SIZE }).setEncoding("utf8");
  pipeline(input, gunzip).catch(() => {}); // the loop gets the same error
  let rest = "";
  let isFirst = true;
  for await (const chunk of gunzip as AsyncIterable<string>) {
    const [first, ...others] = chunk.split("\n");
    const lines = [rest + first, ...others];
    rest = lines.pop() as string;
    isFirst &&= lines.length === 0;
    if (isFirst && rest.length > 2 * SIGNATURE.length) throw notABackup();
    yield* lines;
  }
  if (isFirst && rest !== "") throw notABackup();
}

function checkVersion(line: string): void {
  const version = line.startsWith(SIGNATURE) ? Number.parseInt(line.slice(SIGNATURE.length), 10) : 0;
  if (version === VERSION) return;
  if (!(version > VERSION)) throw notABackup();
  const message = `The backup has version ${version}, and this release reads version ${VERSION}. Upgrade Onceguard.`;
  throw new OnceguardError("UNSUPPORTED_FORMAT", message);
}

function notABackup(): OnceguardError {
  return invalid("The file is not an Onceguard backup. Give it as `onceguard backup` wrote it, still compressed.");
}

function damaged(reason: string): OnceguardError {
  return invalid(`The backup is damaged: ${reason}. Copy it again, or use another.`);
}
