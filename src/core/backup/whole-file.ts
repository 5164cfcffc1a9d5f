import { randomBytes } from "node:crypto";
import { createWriteStream } from "node:fs";
import { open, realpath, rename, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import type { Writable } from "node:stream";

/** Has `write` fill a file that only its owner can read, and that gets its name once it is whole and on the disk. */
export async function writeWholeFile(path: string, write: (output: Writable) => Promise<void>): Promise<void> {
  const present = await stat(path).catch(() => undefined);
  // Renaming would put a file in the place of a named pipe or a device.
  if (present !== undefined && !present.isFile()) return write(createWriteStream(path));

  const final = present === undefined ? path : await realpath(path);
  const draft = `${final}.${randomBytes(4).toString("hex")}.partial`;
  const file = await open(draft, "wx", 0o600);
  try {
    await write(file.createWriteStream());
    await sync(draft);
    await rename(draft, final);
  } finally {
    await rm(draft, { force: true });
  }
  await sync(dirname(final)).catch(() => {}); // not every system can sync a folder
}

async function sync(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}
