// Appends to a file. A mark is "inode:size", so the rows of a write in doubt can be found even after the file was
// renamed. The path is opened anew for each batch, which is all that following a rotation takes.
import { appendFileSync, fstatSync, ftruncateSync } from "node:fs";
import { type FileHandle, mkdir, open, readdir, realpath, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { AuditEvent, SinkTarget, SinkTurn } from "../core/index.js";
import type { Format } from "./formats.js";

const TRANSIENT = ["ENOSPC", "EDQUOT", "EIO", "EMFILE", "ENFILE", "EAGAIN", "EBUSY", "ESTALE"];
const [LINE_BREAK, QUOTE] = [0x0a, 0x22];
const ID_WITHIN = 80;

/** The file changed between `prepare` and `write`, so the saved mark no longer says where the rows would go. */
class FileChanged extends Error {}

export class FileTarget implements SinkTarget {
  readonly batchSize: number = 4096;
  private prepared: { file: FileHandle; size: number } | undefined;

  constructor(
    private readonly path: string,
    private readonly format: Format,
  ) {}

  /** Throws what `prepare` would for what is at the path now, and changes nothing. */
  async check(): Promise<void> {
    if (!(await this.exists())) return;
    const file = await open(this.path, "r");
    await this.startOf(file).finally(() => file.close());
  }

  async prepare(turn: SinkTurn): Promise<string> {
    await this.close();
    if (!(await this.exists())) await mkdir(dirname(this.path), { recursive: true });
    const file = await open(this.path, "a+");
    this.prepared = { file, size: 0 };
    const start = await this.startOf(file);

    const { size } = await file.stat();
    const lead = ((await isRowStart(file, size)) ? "" : "\n") + (start === "" ? this.format.header : "");
    this.prepared.size = size;
    if (lead !== "") this.append(lead, turn);
    return `${(await file.stat({ bigint: true })).ino}:${this.prepared.size}`;
  }

  async write(events: AuditEvent[], turn: SinkTurn): Promise<void> {
    await this.append(this.format.rows(events), turn).datasync();
  }

  async find(ids: ReadonlySet<string>, marks: readonly string[], turn: SinkTurn): Promise<string[]> {
    let found: string[] = [];
    for (const mark of marks) {
      const [inode = "", offset] = mark.split(":");
      const file = await open(await this.pathOf(BigInt(inode)), "r+").catch(ifAbsent);
      try {
        if (file !== undefined) found = found.concat(await this.mend(file, Number(offset), ids, turn));
      } finally {
        await file?.close();
      }
    }
    return found;
  }

  isTransient(error: unknown): boolean {
    return error instanceof FileChanged || TRANSIENT.includes(String((error as NodeJS.ErrnoException).code));
  }

  async close(): Promise<void> {
    const { prepared } = this;
    this.prepared = undefined;
    await prepared?.file.close();
  }

  private async exists(): Promise<boolean> {
    const stats = await stat(this.path).catch(ifAbsent);
    if (stats?.isFile() === false) throw new Error("It is not a regular file.");
    return stats !== undefined;
  }

  /** The file's first text. Throws if that is not of our format. */
  private async startOf(file: FileHandle): Promise<string> {
    const start = new TextDecoder().decode(await readAt(file, 0, 4096)).trimStart();
    const objection = start === "" ? undefined : this.format.objectionTo(start.split("\n")[0] as string);
    if (objection !== undefined) throw new Error(`Rows cannot be added to this file: ${objection}. Name a new one.`);
    return start;
  }

  /** Synchronous, so that nothing comes between the two checks and the write. */
  private append(text: string, turn: SinkTurn): FileHandle {
    const prepared = this.prepared as { file: FileHandle; size: number };
    const bytes = Buffer.from(text);
    if (fstatSync(prepared.file.fd).size !== prepared.size) throw new FileChanged("Another program changed the file.");
    turn.confirm();
    appendFileSync(prepared.file.fd, bytes);
    prepared.size += bytes.length;
    return prepared.file;
  }

  /** Where the file with this inode is now. A copy or a restore gives a file a new one, so the default is our path. */
  private async pathOf(inode: bigint): Promise<string> {
    const own = (await realpath(this.path).catch(ifAbsent)) ?? this.path;
    const names = (await readdir(dirname(own)).catch(ifAbsent)) ?? [];
    for (const path of [own, ...names.map((name) => join(dirname(own), name))]) {
      const stats = await stat(path, { bigint: true }).catch(() => undefined);
      if (stats?.ino === inode && stats.isFile()) return path;
    }
    return own;
  }

  /** Reads the rows from `offset` on, and cuts off a last one of ours that has no end. Returns those among `ids`. */
  private async mend(file: FileHandle, offset: number, ids: ReadonlySet<string>, turn: SinkTurn): Promise<string[]> {
    if (!(await isRowStart(file, offset))) return [];
    const found: string[] = [];
    let [rowStart, position, isQuoted, head] = [offset, offset, false, ""];
    for (;;) {
      const chunk = await readAt(file, position, 1 << 20);
      if (chunk.length === 0) break;
      for (const byte of chunk) {
        position++;
        if (byte === LINE_BREAK && !isQuoted) {
          const id = this.format.id.exec(head)?.[1];
          if (id !== undefined && ids.has(id)) found.push(id);
          [rowStart, head] = [position, ""];
        } else {
          if (byte === QUOTE && this.format.quotesLineBreaks) isQuoted = !isQuoted;
          if (head.length < ID_WITHIN) head += String.fromCharCode(byte);
        }
      }
    }
    if (rowStart < position) {
      turn.confirm();
      ftruncateSync(file.fd, rowStart);
    }
    await file.datasync();
    return found;
  }
}

async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

async function isRowStart(file: FileHandle, offset: number): Promise<boolean> {
  return offset === 0 || (await readAt(file, offset - 1, 1))[0] === LINE_BREAK;
}

function ifAbsent(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
  return undefined;
}
