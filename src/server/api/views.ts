import type { Guard } from "../../core/index.js";

const MAX_VIEWS = 1024;

/** The guard as each caller. Views are kept, because the calls of one view share their params in a batch. */
export class Views {
  readonly #views = new Map<string, Guard>();

  constructor(private readonly guard: Guard) {}

  of(address: string, who?: string, link?: string): Guard {
    const id = who === undefined && link === undefined ? address : JSON.stringify([address, who, link]);
    let view = this.#views.get(id);
    if (view === undefined) {
      if (this.#views.size >= MAX_VIEWS) this.#views.clear();
      view = this.guard.as({ who: who ?? `api@${address}`, link });
      this.#views.set(id, view);
    }
    return view;
  }
}
