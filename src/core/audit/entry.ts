// One stream entry holds the events of one batch. engine/close.lua writes its fields, which are those of the batch's
// request and reply (engine/frame.ts): results, keys, terms, outcomes.

import { Results } from "../engine/frame.js";
import type { TermsFields } from "../engine/step.js";
import { splitField } from "../key.js";
import { forLatest } from "../latest.js";
import { isoTime } from "../time.js";
import type { AuditEvent } from "./types.js";

export type StreamEntry = [id: Buffer, fields: Buffer[]];

// On a quiet server every event has an entry of its own, and neighbouring entries repeat their terms and their time.
const MAX_RECENT_TERMS = 32;
const recentTerms = new Map<string, TermsFields[]>();
const isoTimeOf = forLatest(isoTime);

function termsListOf(text: string): TermsFields[] {
  let list = recentTerms.get(text);
  if (list === undefined) {
    list = JSON.parse(`[${text.replaceAll("\n", ",")}]`) as TermsFields[];
    for (const { detail } of list) Object.freeze(detail);
    if (recentTerms.size === MAX_RECENT_TERMS) recentTerms.clear();
    recentTerms.set(text, list);
  }
  return list;
}

export class Entry {
  readonly id: string;
  readonly time: number;
  private readonly keys: Buffer;
  private readonly terms: Buffer;
  private readonly results: Results;

  constructor(
    [id, fields]: StreamEntry,
    readonly partition: number,
  ) {
    const value = (index: number): Buffer => fields[2 * index + 1] as Buffer;
    this.id = id.toString("latin1");
    this.time = Number.parseInt(this.id, 10);
    this.keys = value(1);
    this.terms = value(2);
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
    return this.keys.length + this.terms.length + 14 * this.results.length;
  }

  /** False only if no key in the entry contains this JSON-escaped text. Far cheaper than decoding. */
  mayMention(escaped: Buffer): boolean {
    return this.results.extraEvents.length > 0 || this.keys.includes(escaped);
  }

  events(): AuditEvent[] {
    const { results } = this;
    const keys: string[] = JSON.parse(this.keys.toString());
    const termsList = termsListOf(this.terms.toString());
    const time = isoTimeOf(this.time);
    const events: AuditEvent[] = [];

    const add = (terms: TermsFields, field: string, outcome: string, fence: number, tally: number): void => {
      const id = `${this.id}-${this.partition}-${events.length}`;
      const event: AuditEvent = { id, time, action: terms.action, key: splitField(field)[1], outcome };
      if (fence > 0) event.fence = fence;
      if (tally > 0) event[terms.tally ?? "attempt"] = tally;
      if (terms.who !== undefined) event.who = terms.who;
      if (terms.link !== undefined) event.link = terms.link;
      if (terms.detail !== undefined) event.detail = terms.detail;
      events.push(event);
    };
    for (let index = 0; index < results.length; index++) {
      if (!results.isLogged(index)) continue;
      const terms = termsList[results.termsIndex(index)] as TermsFields;
      add(terms, keys[index] as string, results.outcome(index), results.fence(index), results.tally(index));
    }
    for (const [action, field, outcome, fence, attempt] of this.results.extraEvents)
      add({ action }, field, outcome, Number(fence), attempt);
    return events;
  }
}
