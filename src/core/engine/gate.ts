/** Holds calls back while a check is under way, then starts them all at once, so that no later call overtakes them. */
export class Gate {
  private waiting: { start(): void; caller: { reject(error: unknown): void } }[] | undefined;

  get isShut(): boolean {
    return this.waiting !== undefined;
  }

  /** Joins the calls that wait. The first of them makes the check, and if that fails they all do. */
  after(check: () => Promise<unknown>, start: () => void, caller: { reject(error: unknown): void }): void {
    if (this.waiting === undefined) this.shut(check());
    this.waiting?.push({ start, caller });
  }

  private shut(checking: Promise<unknown>): void {
    const waiting: typeof this.waiting = [];
    this.waiting = waiting;
    checking.then(
      () => {
        this.waiting = undefined;
        for (const { start } of waiting) start();
      },
      (error: unknown) => {
        this.waiting = undefined;
        for (const { caller } of waiting) caller.reject(error);
      },
    );
  }
}
