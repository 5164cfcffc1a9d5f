/** First in, first out. `Array.shift` takes time in proportion to the length once an array is large; this does not. */
export class Fifo<T> {
  private items: (T | undefined)[] = [];
  private head = 0;

  get length(): number {
    return this.items.length - this.head;
  }

  get first(): T | undefined {
    return this.items[this.head];
  }

  push(item: T): void {
    this.items.push(item);
  }

  shift(): T | undefined {
    if (this.length === 0) return undefined;
    const item = this.items[this.head];
    this.items[this.head++] = undefined;
    if (this.head >= 1024 && this.head >= this.length) {
      this.items = this.items.slice(this.head);
      this.head = 0;
    }
    return item;
  }

  takeAll(): T[] {
    const all = this.items.slice(this.head) as T[];
    this.items = [];
    this.head = 0;
    return all;
  }

  /** Puts items at the front. */
  putBack(items: T[]): void {
    if (items.length > this.head) this.items = items.concat(this.takeAll());
    else for (let index = items.length - 1; index >= 0; index--) this.items[--this.head] = items[index];
  }
}
