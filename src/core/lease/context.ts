import type { Holder } from "./holder.js";
import type { WorkContext } from "./types.js";

export class LeaseContext implements WorkContext {
  readonly fence: number;
  readonly attempt: number;
  readonly #holder: Holder;

  constructor(holder: Holder) {
    this.fence = holder.fence;
    this.attempt = holder.attempt;
    this.#holder = holder;
  }

  get signal(): AbortSignal {
    return this.#holder.signal;
  }

  get progress(): (label: string) => Promise<void> {
    return (label) => this.#holder.progress(label);
  }

  get onTrust(): (listener: (ms: number) => void) => void {
    return (listener) => this.#holder.onTrust(listener);
  }
}
