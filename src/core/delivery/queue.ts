import type { Engine } from "../engine/engine.js";
import type { Partition } from "../engine/partition.js";
import type { Program } from "../engine/program.js";
import type { Reply, Result, Step, Terms, TermsFields } from "../engine/step.js";
import type { Store } from "../engine/store.js";
import { nameText } from "../key.js";
import type { Session } from "../session.js";
import { INSPECT } from "./programs.js";
import type { Depth, QueueKind } from "./types.js";

interface Place {
  partition: Partition;
  keys: string[];
}

/** One named list, gather or route: where it is stored, and how its steps are made. queue.lua draws it. */
export class DeliveryQueue {
  readonly engine: Engine;
  readonly name: string;
  /** "kind:name". Also the topic that wakes its consumers. */
  readonly id: string;
  private place: Place | undefined;
  private readonly termsByVerb = new Map<string, Terms>();

  constructor(
    readonly session: Session,
    readonly kind: QueueKind,
    name: string,
  ) {
    this.engine = session.engine;
    this.name = nameText(name, `The ${kind}'s name`);
    this.id = `${kind}:${name}`;
  }

  /** Known after `open`. */
  get partition(): Partition {
    return (this.place as Place).partition;
  }

  /** The Redis keys that its steps declare. Known after `open`. */
  get keys(): readonly string[] {
    return (this.place as Place).keys;
  }

  async open(): Promise<void> {
    this.locate(await this.engine.open());
  }

  /** `open`, where the namespace is known to be. */
  locate(store: Store): Place {
    if (this.place !== undefined) return this.place;
    const isList = this.kind === "list";
    const partition = isList ? store.beside(this.name) : store.partitionOf(this.id);
    const keys = ["jobs", "due", "taken", "dead"].map((part) => partition.key(`${part}:${this.id}`));
    this.place = { partition, keys: isList ? [...keys, partition.key(`arrived:${this.id}`), this.name] : keys };
    return this.place;
  }

  /** Terms of the step `delivery.VERB`, which the audit log calls `KIND.VERB`. */
  terms(verb: string, fields: Partial<TermsFields> = {}): Terms {
    return this.session.terms(this.fieldsFor(verb, fields));
  }

  /** `terms`, made once. Every call with this verb must give the same fields. */
  fixedTerms(verb: string, fields?: Partial<TermsFields>): Terms {
    if (!this.termsByVerb.has(verb)) this.termsByVerb.set(verb, this.terms(verb, fields));
    return this.termsByVerb.get(verb) as Terms;
  }

  startTerms(verb: string, fields: Partial<TermsFields>): Terms {
    return this.session.startTerms(this.fieldsFor(verb, fields));
  }

  /** A step's key: a job's label, or the queue's name. */
  auditKey(label: string | undefined): string {
    return label === undefined ? this.id : `${this.kind}:${label}`;
  }

  leaseField(id: string): string {
    return `${this.id}#${id}`;
  }

  /** Declares the queue's keys in the step, and runs it. */
  run(program: Program, step: Step): Promise<Result> {
    const { engine } = this;
    if (!engine.isOpen) return engine.whenOpen(() => this.run(program, step));
    const { partition, keys } = this.locate(engine.opened);
    step.touches = keys;
    return engine.run(program, step, partition);
  }

  /** Reads values past Lua, which would spend a microsecond on each kilobyte. */
  readValues(fields: string[]): Promise<(Buffer | null)[]> {
    return this.engine.read("HMGET", [this.partition.key(`jobs:${this.id}`), ...fields]) as Promise<(Buffer | null)[]>;
  }

  /** The audit key of a job that is known only by its id. */
  async auditKeyOf(id: string): Promise<string> {
    if (this.kind === "list") return this.id;
    const { detail } = await this.run(INSPECT, { key: this.id, terms: this.fixedTerms("label"), payload: id });
    return this.auditKey(detail?.toString());
  }

  async depth(): Promise<Depth> {
    const { detail } = await this.run(INSPECT, { key: this.id, terms: this.terms("depth") });
    const [waiting, inFlight, retrying, dead] = (detail as Reply[]).map(Number) as [number, number, number, number];
    return { waiting, inFlight, retrying, dead };
  }

  private fieldsFor(verb: string, fields: Partial<TermsFields>): TermsFields {
    const detail = this.kind === "list" ? undefined : { [this.kind]: this.name };
    return { action: `${this.kind}.${verb}`, step: `delivery.${verb}`, queue: this.id, detail, ...fields };
  }
}
