import { Fifo } from "../fifo.js";

/** Starts tasks in order, as long as the sizes of those under way add up to less than a limit. */
export class SizeLimit {
  private spent = 0;
  private readonly waiting = new Fifo<{ size: number; start(): void }>();

  constructor(private readonly limit: number) {}

  async spend<T>(size: number, task: () => Promise<T>): Promise<T> {
    if (this.spent < this.limit) this.spent += size;
    else await new Promise<void>((start) => this.waiting.push({ size, start }));
    try {
      return await task();
    } finally {
      this.spent -= size;
      while (this.spent < this.limit && this.waiting.first !== undefined) {
        this.spent += this.waiting.first.size;
        this.waiting.shift()?.start();
      }
    }
  }
}
