import type { Actor } from "./audit/types.js";
import type { Engine } from "./engine/engine.js";
import { Params, type ParamsFields } from "./engine/operation.js";
import { optional, optionsReader, text } from "./options.js";

export const actorRules = {
  who: optional(text(undefined, { max: 256 })),
  link: optional(text(undefined, { max: 2048 })),
};
export const readActor = optionsReader("as", actorRules);

/** What a feature is built on: the shared engine, and the actor that its operations are attributed to. */
export class Session {
  constructor(
    readonly engine: Engine,
    readonly actor: Actor,
  ) {}

  params(fields: ParamsFields): Params {
    return new Params({ ...fields, ...this.actor });
  }

  /** Params of an operation that starts new work or takes on new data. */
  startParams(fields: ParamsFields): Params {
    return new Params({ ...fields, ...this.actor }, true);
  }
}
