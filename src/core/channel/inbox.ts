// Pub/Sub has no back-pressure: a client that stops reading is cut off by the server and never learns how much it lost.
// So the socket is always read, and what the handler cannot keep up with is dropped here, where it can be counted.
import { Fifo } from "../fifo.js";

interface Limits {
  concurrency: number;
  maxBuffered: number;
  maxBufferedSize: number;
}

interface Waiting {
  message: string;
  channel: string;
  bytes: number;
}

export class Inbox {
  readonly #waiting = new Fifo<Waiting>();
  #bytes = 0;
  #running = 0;
  #onDrained: (() => void) | undefined;

  /** `handle` must not reject. */
  constructor(
    private readonly limits: Limits,
    private readonly handle: (message: string, channel: string) => Promise<void>,
  ) {}

  get bytes(): number {
    return this.#bytes;
  }

  /** False if there is no room. A message that can be handled at once needs none, whatever its size. */
  offer(message: string, channel: string, messageBytes: number): boolean {
    const { concurrency, maxBuffered, maxBufferedSize } = this.limits;
    const item = { message, channel, bytes: messageBytes + channel.length };
    const isFree = this.#running < concurrency;
    if (!isFree && (this.#waiting.length >= maxBuffered || this.#bytes + item.bytes > maxBufferedSize)) return false;
    this.#waiting.push(item);
    this.#bytes += item.bytes;
    if (isFree) void this.#work();
    return true;
  }

  /** Forgets the waiting messages, and says how many they were. */
  clear(): number {
    this.#bytes = 0;
    return this.#waiting.takeAll().length;
  }

  /** For one caller. */
  drained(): Promise<void> {
    return new Promise((resolve) => {
      this.#onDrained = resolve;
      if (this.#running === 0) resolve();
    });
  }

  async #work(): Promise<void> {
    this.#running++;
    for (let item = this.#waiting.shift(); item !== undefined; item = this.#waiting.shift()) {
      this.#bytes -= item.bytes;
      await this.handle(item.message, item.channel);
    }
    if (--this.#running === 0) this.#onDrained?.();
  }
}
