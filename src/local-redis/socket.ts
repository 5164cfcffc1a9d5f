import { createHash } from "node:crypto";
import { once } from "node:events";
import { lstatSync, symlinkSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { makeFolder, unavailable } from "./home.js";

export const SOCKET_NAME = "redis.sock";
/** sun_path holds 104 bytes on macOS and 108 on Linux, the final NUL included. */
const MAX_PATH_BYTES = 103;

/**
 * A path to the socket in `folder` that fits both a socket address and a connection string. The socket itself always
 * lies in the folder, so a cleaner of /tmp can only remove a link that the next command makes again.
 */
export function socketPath(folder: string): string {
  const direct = join(folder, SOCKET_NAME);
  if (Buffer.byteLength(direct) <= MAX_PATH_BYTES && !/[,=\p{Cc}]/u.test(direct)) return direct;

  const links = `/tmp/onceguard-${process.getuid?.()}`;
  makeFolder(links);
  const found = lstatSync(links);
  if (!found.isDirectory() || found.uid !== process.getuid?.() || found.mode & 0o077) {
    throw unavailable(`${links} must be a folder that only you can use. Remove it, or set a shorter ONCEGUARD_HOME.`);
  }
  const link = join(links, createHash("sha256").update(folder).digest("hex").slice(0, 24));
  try {
    symlinkSync(folder, link);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  return join(link, SOCKET_NAME);
}

/** Sends an inline command and gives the start of the reply, or "" if nothing answers. */
export function ask(path: string, command: string): Promise<string> {
  return new Promise((resolve) => {
    let reply = "";
    const socket = connect(path);
    socket.setTimeout(2000, () => socket.destroy());
    socket.on("data", (chunk) => {
      reply = String(chunk);
      socket.destroy();
    });
    socket.on("error", () => {}).on("close", () => resolve(reply));
    socket.write(`${command}\r\n`);
  });
}

/** Whether a process has the socket open. It sends no command. */
export function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
