import { accessSync, constants } from "node:fs";
import { dirname } from "node:path";

/** Throws unless this file could be written, or made along with its folders. It changes nothing. */
export function checkWritable(path: string): void {
  try {
    accessSync(path, constants.W_OK);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT" || dirname(path) === path) throw error;
    checkWritable(dirname(path));
  }
}
