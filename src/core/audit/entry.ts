// One stream entry holds the events of one batch. engine/close.lua writes its fields, which are those of the batch's
// request and reply (engine/frame.ts): results, keys, params, outcomes.

import { Results } from "../engine/frame.js";
import type { ParamsFields } from "../engine/operation.js";
import { splitField } from "../key.js";
import { forLatest } from "../latest.js";
import { isoTime } from "../time.js";
import type { AuditEvent } from "./types.js";

export type StreamEntry = [id: Buffer, fields: Buffer[]];

// On a quiet server every event has an entry of its own, and neighbouring entries repeat their params and their time.
const MAX_RECENT_PARAMS = 32;
const recentParams = new Map<string, ParamsFields[]>();
const isoTimeOf = forLatest(isoTime);

function paramsListOf(text: string): ParamsFields[] {
  let list = recentParams.get(text);
  if (list === undefined) {
    list = JSON.parse(`[${text.replaceAll("\n", ",")}]`) as ParamsFields[];
    for (const { detail } of list) Object.freeze(detail);
    if (recentParams.size === MAX_RECENT_PARAMS) recentParams.clear();
    recentParams.set(text, list);
  }
  return list;
}

/** Entries are never rewritten, and those of format 2 say this as `tally`. */
function countsValues(params: ParamsFields): boolean {
  return params.countsValues === true || params.tally === "count";
}

export class Entry {
  readonly id: string;
  readonly time: number;
  private readonly keys: Buffer;
  private readonly params: Buffer;
  private readonly results: Results;

  constructor(
    [id, fields]: StreamEntry,
    readonly partition: number,
  ) {
    const value = (index: number): Buffer => fields[2 * index + 1] as Buffer;
    this.id = id.toString("latin1");
    this.time = Number.parseInt(this.id, 10);
    this.keys = value(1);
    this.params = value(2);
    this.results = new Results(value(0), value(3));
  }

  /** How many events the partition had logged before this entry. */
  get eventsBefore(): number {
    return this.results.eventsBefore;
  }

  get eventsAfter(): number {
    let count = this.eventsBefore + this.results.extraEvents.length;
    for (let index = 0; index < this.results.length; index++) if (this.results.isLogged(index)) count++;
    return count;
  }

  get runningTotals(): [ran: number, stopped: number, failed: number] {
    return this.results.totals;
  }

  get size(): number {
    return this.keys.length + this.params.length + 14 * this.results.length;
  }

  /** False only if no key in the entry contains this JSON-escaped text. Far cheaper than decoding. */
  mayMention(escaped: Buffer): boolean {
    return this.results.extraEvents.length > 0 || this.keys.includes(escaped);
  }

  events(): AuditEvent[] {
    const { results } = this;
    const keys: string[] = JSON.parse(this.keys.toString());
    const paramsList = paramsListOf(this.params.toString());
    const time = isoTimeOf(this.time);
    const events: AuditEvent[] = [];

    const add = (params: ParamsFields, field: string, outcome: string, fence: number, count: number): void => {
      const id = `${this.id}-${this.partition}-${events.length}`;
      const event: AuditEvent = { id, time, action: params.action, key: splitField(field)[1], outcome };
      if (fence > 0) event.fence = fence;
      if (count > 0) event[countsValues(params) ? "count" : "attempt"] = count;
      if (params.who !== undefined) event.who = params.who;
      if (params.link !== undefined) event.link = params.link;
      if (params.detail !== undefined) event.detail = params.detail;
      events.push(event);
    };
    for (let index = 0; index < results.length; index++) {
      if (!results.isLogged(index)) continue;
      const params = paramsList[results.paramsIndex(index)] as ParamsFields;
      add(params, keys[index] as string, results.outcome(index), results.fence(index), results.count(index));
    }
    for (const [action, field, outcome, fence, attempt] of this.results.extraEvents)
      add({ action }, field, outcome, Number(fence), attempt);
    return events;
  }
}
