// One limit on what all streams hold for clients that read too slowly. Past it, those furthest behind are cut off.
import type { ServerResponse } from "node:http";

const MAX_BYTES = 64 * 1024 * 1024;
/** A source fills its buffer without telling anyone, so the sizes are looked at. */
const CHECK_INTERVAL = 50;

/** What a stream's source has received and not yet handed over. */
export interface Backlog {
  bytes(): number;
}

export class Backlogs {
  readonly #waiting = new Map<ServerResponse, Backlog>();
  #timer: NodeJS.Timeout | undefined;

  /** Counts the stream until its client has caught up. */
  async during(caughtUp: Promise<unknown>, response: ServerResponse, backlog: Backlog): Promise<void> {
    this.#waiting.set(response, backlog);
    this.#timer ??= setTimeout(this.#check, CHECK_INTERVAL).unref();
    await caughtUp.finally(() => this.#waiting.delete(response));
  }

  readonly #check = (): void => {
    const sizes = Array.from(this.#waiting, ([response, backlog]) => ({
      response,
      bytes: response.writableLength + backlog.bytes(),
    }));
    let total = 0;
    for (const { response, bytes } of sizes.sort((a, b) => a.bytes - b.bytes)) {
      total += bytes;
      if (total > MAX_BYTES) response.destroy();
    }
    this.#timer = sizes.length > 0 ? setTimeout(this.#check, CHECK_INTERVAL).unref() : undefined;
  };
}
