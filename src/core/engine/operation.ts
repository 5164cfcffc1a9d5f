/** What a script can reply with. Read a number with `Number`: where Lua has floats, as on Dragonfly, one comes as text. */
export type Reply = Buffer | number | null | Reply[];

export interface ParamsFields {
  /** "feature.verb": names the operation in the script and the event in the audit log. */
  action: string;
  /** The operation to run, where it is not the one that `action` names. */
  operation?: string;
  who?: string;
  link?: string;
  /** The operation's count is a number of values, and not of attempts. */
  countsValues?: boolean;
  /** Shown with the audit event. */
  detail?: Record<string, string | number | boolean>;
  [setting: string]: unknown;
}

/**
 * The part of an operation that many operations share: what to do, for whom, with which settings. It travels once per
 * batch, and is copied to the audit log, so it never holds a token, result or payload. Its strings must be well-formed
 * Unicode.
 */
export class Params {
  readonly text: string;

  /** `startsWork` marks operations that are refused on a closing guard, and on a server that may evict their records. */
  constructor(
    readonly fields: ParamsFields,
    readonly startsWork: boolean = false,
  ) {
    this.text = JSON.stringify(fields);
  }
}

/** One atomic operation. It may be sent again after a lost reply, so repeating it must do no harm. */
export interface Operation {
  /** "kind:key". The field of the partition's hashes, and the key of the audit event. */
  key: string;
  params: Params;
  /** From `newToken`. */
  token?: string;
  payload?: string | Buffer;
  /** What it costs Redis besides its key and payload, counted in bytes. It makes its batch end sooner. */
  weight?: number;
  /**
   * A large value that is sent ahead; see large-values.ts. If the operation answers "missing", `otherwise` runs in its
   * place.
   */
  large?: { name: string; value: Buffer; otherwise: Operation };
  /** Redis keys that the operation uses besides the program's own. They must lie in the partition's slot. */
  touches?: readonly string[];
  /** Operations of one program that have the same text here take effect in the order in which they were run. */
  order?: string | undefined;
}

/** An event that a script logged besides those of its operations. */
export type ExtraEvent = [action: string, key: string, outcome: string, fence: string, attempt: number];

export interface Result {
  outcome: string;
  /** 0 for none. */
  fence: number;
  count: number;
  detail: Reply | undefined;
  /** Those of its whole batch. */
  extraEvents: readonly ExtraEvent[];
  /** Redis's clock, in milliseconds. */
  now: number;
  /** `performance.now()` before the request left. A lease can be trusted from here. */
  sentAt: number;
  /** `performance.now()` when the reply was read. */
  readAt: number;
  /** An earlier copy of the operation may have taken effect. */
  resent: boolean;
}

/** Is told how an operation went, once. It stands in for a promise where each one counts, and must not throw. */
export interface Receiver<Answer = Result> {
  resolve(result: Answer): void;
  reject(error: unknown): void;
}

export function forward<Answer>(answer: Promise<Answer>, receiver: Receiver<Answer>): void {
  answer.then(
    (result) => receiver.resolve(result),
    (error: unknown) => receiver.reject(error),
  );
}
