// One exporter's time as a sink's owner. A batch is written between two saves of the progress: the first says that it may
// be in the target, the second that it is. Whoever finds only the first asks the target which rows arrived.
import { messageOf } from "../../errors.js";
import { type Holder, leaseLost } from "../../lease/holder.js";
import type { Session } from "../../session.js";
import { readPages } from "../pages.js";
import { hasReached } from "../stream.js";
import type { AuditEvent, AuditGap, AuditOptions } from "../types.js";
import { type Progress, runSinkOperation, SINK } from "./progress.js";
import type { SinkTarget, SinkTurn } from "./types.js";

/** A filter that matches little still moves the position now and then. */
const MAX_PAGES_PER_BATCH = 100;
const MAX_MARKS = 16;
const MAX_ERROR_LENGTH = 1000;

export interface Batch {
  events: AuditEvent[];
  gaps: AuditGap[];
  cursor: string;
}

export function missedIn(gaps: AuditGap[]): number {
  return gaps.reduce((sum, gap) => sum + (gap.missed ?? 0), 0);
}

export class SinkOwner {
  private readonly turn: SinkTurn;

  constructor(
    private readonly session: Session,
    private readonly holder: Holder,
    private readonly target: SinkTarget,
    public progress: Progress,
  ) {
    const confirm = (): void => {
      if (!holder.isTrusted) throw leaseLost(holder.key);
    };
    this.turn = { confirm, signal: holder.signal };
  }

  get isTrusted(): boolean {
    return this.holder.isTrusted;
  }

  /** Shows that the target can be written to, even with nothing to write. */
  async begin(): Promise<void> {
    await this.save(this.progress);
    // A torn row has to be dealt with before anything else looks at the target.
    if (this.progress.doubt !== undefined) return;
    await this.target.prepare(this.turn);
    if (this.progress.lastError !== undefined) await this.save({ ...this.progress, lastError: undefined });
  }

  /** What follows the position, in batches. The first covers all that is in doubt. */
  async *batches(filter: AuditOptions): AsyncGenerator<Batch> {
    let batch: Batch | undefined;
    let pages = 0;
    this.turn.confirm();
    for await (const { events, gap, cursor } of readPages(this.session.engine, {
      ...filter,
      after: this.progress.cursor,
    })) {
      batch ??= { events: [], gaps: [], cursor };
      batch.cursor = cursor;
      if (gap !== undefined) {
        batch.gaps.push(gap);
        batch.events.push(this.rowFor(gap));
      }
      for (const event of events) batch.events.push(event);
      const { doubt } = this.progress;
      const isFull = ++pages >= MAX_PAGES_PER_BATCH || batch.events.length >= this.target.batchSize;
      if (isFull && (doubt === undefined || hasReached(cursor, doubt.until))) {
        yield batch;
        [batch, pages] = [undefined, 0];
      }
    }
    if (batch !== undefined) yield batch;
  }

  /** Returns how many rows it wrote. */
  async deliver({ events, gaps, cursor }: Batch): Promise<number> {
    const { target, turn } = this;
    const marks = this.progress.doubt?.marks ?? [];
    let unwritten = events;
    if (marks.length > 0) {
      const found = new Set(await target.find(new Set(events.map(({ id }) => id)), marks, turn));
      unwritten = events.filter(({ id }) => !found.has(id));
    }
    if (unwritten.length > 0) {
      const mark = await target.prepare(turn);
      await this.save({
        ...this.progress,
        doubt: { until: cursor, marks: [...new Set([...marks, mark])].slice(-MAX_MARKS) },
      });
      await target.write(unwritten, turn);
    }
    await this.save({
      cursor,
      exported: this.progress.exported + events.length,
      missed: this.progress.missed + missedIn(gaps),
      lastExportAt: events.length > 0 ? new Date().toISOString() : this.progress.lastExportAt,
    });
    return unwritten.length;
  }

  /** Leaves the error for operators. */
  report(error: unknown): Promise<void> {
    const lastError = { message: messageOf(error).slice(0, MAX_ERROR_LENGTH), time: new Date().toISOString() };
    return this.save({ ...this.progress, lastError });
  }

  /** If Redis does not hear of it, the lease runs out. */
  async end(): Promise<void> {
    await this.holder.finish(SINK, this.session.params({ action: "sink.release" })).catch(() => {});
  }

  private async save(progress: Progress): Promise<void> {
    const { key, token } = this.holder;
    const params = this.session.params({ action: "sink.save" });
    const { outcome } = await runSinkOperation(this.session, { key, token, params, payload: JSON.stringify(progress) });
    if (outcome === "lost") throw leaseLost(key);
    this.progress = progress;
  }

  private rowFor({ id, time, missed }: AuditGap): AuditEvent {
    const key = this.session.engine.settings.namespace;
    return { id, time, action: "audit.gap", key, outcome: "missed", ...(missed && { count: missed }) };
  }
}
