// One limit on the memory of all request bodies, from their first byte until their handler has ended.
//
// A signature can be checked only when its body is whole, so until then anyone's upload looks alike. Refusing whoever
// comes last would let a few stalled uploads shut everyone out. So an unfinished upload without the token gives way,
// oldest first: to a small body, to a caller with the token, and once it is slow, to anyone.
import { performance } from "node:perf_hooks";
import type { Config } from "./config/schema.js";

/** Most events are smaller, and arrive in a few packets. */
const SMALL_BODY = 256 * 1024;
const SLOW_AFTER = 1000;

interface Sender {
  hasToken: boolean;
  /** Its Content-Length, or 0. */
  declared: number;
  /** Called when the upload has had to give way. Its bytes no longer count. */
  onEvicted(): void;
}

export class Uploads {
  readonly #limit: number;
  #held = 0;
  /** Oldest first. */
  readonly #evictable = new Set<Upload>();

  constructor({ server, routes }: Config) {
    const largest = Math.max(server.maxBody, ...Object.values(routes).map(({ maxBody = 0 }) => maxBody));
    // Any body that is allowed has to fit, both as sent and unpacked.
    this.#limit = Math.max(server.bodyMemory, 3 * largest);
  }

  get held(): number {
    return this.#held;
  }

  begin(sender: Sender): Upload {
    const upload = { sender, bytes: 0, startedAt: performance.now() };
    if (!sender.hasToken) this.#evictable.add(upload);
    return upload;
  }

  /** Counts this many bytes for the upload, in place of those before. False if there is no room. */
  resize(upload: Upload, bytes: number): boolean {
    const room = this.#limit + upload.bytes - bytes;
    if (this.#held > room) this.#evictFor(upload, bytes, room);
    if (this.#held > room) return false;
    this.#held += bytes - upload.bytes;
    upload.bytes = bytes;
    return true;
  }

  /** The body is whole, and no longer gives way. */
  finish(upload: Upload): void {
    this.#evictable.delete(upload);
  }

  /** Safe to repeat. */
  release(upload: Upload): void {
    this.#evictable.delete(upload);
    this.#held -= upload.bytes;
    upload.bytes = 0;
  }

  #evictFor(upload: Upload, bytes: number, room: number): void {
    const goesFirst = upload.sender.hasToken || Math.max(upload.sender.declared, bytes) <= SMALL_BODY;
    const startedBefore = goesFirst ? Number.POSITIVE_INFINITY : performance.now() - SLOW_AFTER;
    for (const other of this.#evictable) {
      if (this.#held <= room || other === upload || other.startedAt > startedBefore) return;
      this.release(other);
      other.sender.onEvicted();
    }
  }
}

export interface Upload {
  readonly sender: Sender;
  readonly startedAt: number;
  bytes: number;
}
