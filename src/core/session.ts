import type { Actor } from "./audit/types.js";
import type { Engine } from "./engine/engine.js";
import { Terms, type TermsFields } from "./engine/step.js";
import { optional, optionsReader, text } from "./options.js";

export const actorRules = {
  who: optional(text(undefined, { max: 256 })),
  link: optional(text(undefined, { max: 2048 })),
};
export const readActor = optionsReader("as", actorRules);

/** What a feature is built on: the shared engine, and the actor that its steps are attributed to. */
export class Session {
  constructor(
    readonly engine: Engine,
    readonly actor: Actor,
  ) {}

  terms(fields: TermsFields): Terms {
    return new Terms({ ...fields, ...this.actor });
  }

  /** Terms of a step that starts new work or takes on new data. */
  startTerms(fields: TermsFields): Terms {
    return new Terms({ ...fields, ...this.actor }, true);
  }
}
