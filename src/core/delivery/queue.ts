import type { Engine } from "../engine/engine.js";
import type { Operation, Params, ParamsFields, Reply, Result } from "../engine/operation.js";
import type { Partition } from "../engine/partition.js";
import type { Program } from "../engine/program.js";
import type { Store } from "../engine/store.js";
import { nameText, splitField } from "../key.js";
import { queueKeys } from "../redis/keys.js";
import type { Session } from "../session.js";
import { INSPECT } from "./programs.js";
import type { Depth, QueueKind } from "./types.js";

interface Place {
  partition: Partition;
  keys: string[];
}

/** `id` is "kind:name". */
export function placeOf(store: Store, id: string): Place {
  const [kind, name] = splitField(id);
  const partition = kind === "list" ? store.partitionNear(name) : store.partitionOf(id);
  return { partition, keys: queueKeys(partition.prefix, id) as string[] };
}

/** One named list, gather or route: where it is stored, and how its operations are made. state.lua draws it. */
export class DeliveryQueue {
  readonly engine: Engine;
  readonly name: string;
  /** "kind:name". Also the topic that wakes its consumers. */
  readonly id: string;
  private place: Place | undefined;
  private readonly paramsByVerb = new Map<string, Params>();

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

  /** The Redis keys that its operations declare. Known after `open`. */
  get keys(): readonly string[] {
    return (this.place as Place).keys;
  }

  async open(): Promise<void> {
    this.locate(await this.engine.open());
  }

  /** `open`, where the namespace is known to be. */
  locate(store: Store): Place {
    this.place ??= placeOf(store, this.id);
    return this.place;
  }

  /** Params of the operation `delivery.VERB`, which the audit log calls `KIND.VERB`. */
  params(verb: string, fields: Partial<ParamsFields> = {}): Params {
    return this.session.params(this.fieldsFor(verb, fields));
  }

  /** `params`, made once. Every call with this verb must give the same fields. */
  fixedParams(verb: string, fields?: Partial<ParamsFields>): Params {
    if (!this.paramsByVerb.has(verb)) this.paramsByVerb.set(verb, this.params(verb, fields));
    return this.paramsByVerb.get(verb) as Params;
  }

  startParams(verb: string, fields: Partial<ParamsFields>): Params {
    return this.session.startParams(this.fieldsFor(verb, fields));
  }

  /** An operation's key: a job's label, or the queue's name. */
  auditKey(label: string | undefined): string {
    return label === undefined ? this.id : `${this.kind}:${label}`;
  }

  leaseField(id: string): string {
    return `${this.id}#${id}`;
  }

  /** Declares the queue's keys in the operation, and runs it. */
  run(program: Program, operation: Operation): Promise<Result> {
    const { engine } = this;
    if (!engine.isOpen) return engine.whenOpen(() => this.run(program, operation));
    const { partition, keys } = this.locate(engine.opened);
    operation.touches = keys;
    return engine.run(program, operation, partition);
  }

  /** Known after `open`. */
  get jobsKey(): string {
    return this.keys[0] as string;
  }

  /** Reads values past Lua, which would spend a microsecond on each kilobyte. */
  readValues(fields: string[]): Promise<(Buffer | null)[]> {
    return this.engine.read("HMGET", [this.jobsKey, ...fields]) as Promise<(Buffer | null)[]>;
  }

  /** The audit key of a job that is known only by its id. */
  async auditKeyOf(id: string): Promise<string> {
    if (this.kind === "list") return this.id;
    const { detail } = await this.run(INSPECT, { key: this.id, params: this.fixedParams("label"), payload: id });
    return this.auditKey(detail?.toString());
  }

  async depth(): Promise<Depth> {
    const { detail } = await this.run(INSPECT, { key: this.id, params: this.params("depth") });
    const [waiting, inFlight, retrying, dead] = (detail as Reply[]).map(Number) as [number, number, number, number];
    return { waiting, inFlight, retrying, dead };
  }

  /** In bytes: what it holds, dead letters too, and how much more it may take. */
  async memory(): Promise<{ size: number; room: number }> {
    const { outcome, detail } = await this.run(INSPECT, { key: this.id, params: this.fixedParams("size") });
    const [size, room] = (detail as Reply[]).map(Number) as [number, number];
    return { size, room: outcome === "absent" ? Number.POSITIVE_INFINITY : room };
  }

  private fieldsFor(verb: string, fields: Partial<ParamsFields>): ParamsFields {
    const detail = this.kind === "list" ? undefined : { [this.kind]: this.name };
    return { action: `${this.kind}.${verb}`, operation: `delivery.${verb}`, queue: this.id, detail, ...fields };
  }
}
