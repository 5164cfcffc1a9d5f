// Keeps one export going: takes the sink's lease or stands by, and retries through faults of Redis and of the target.

import { setTimeout as sleep } from "node:timers/promises";
import { Lull } from "../../engine/lull.js";
import type { Reply } from "../../engine/operation.js";
import { isTransient, messageOf, OnceguardError } from "../../errors.js";
import { splitField } from "../../key.js";
import { acquire, type Claim, isGranted } from "../../lease/claim.js";
import type { Holder } from "../../lease/holder.js";
import { newToken } from "../../lease/token.js";
import { abortSignal, callable, duration, flag, optional, optionsReader } from "../../options.js";
import type { Session } from "../../session.js";
import { retryDelay } from "../../time.js";
import { momentOf } from "../moment.js";
import { checkFilter } from "../pages.js";
import { encodeCursor, hasReached, streamsOf } from "../stream.js";
import { readLag } from "../totals.js";
import type { AuditOptions } from "../types.js";
import { type Batch, missedIn, SinkOwner } from "./owner.js";
import { homeOf, type Progress, SINK } from "./progress.js";
import type { ExportOptions, ExportOutcome, SinkTarget } from "./types.js";

const POLL_INTERVAL = 200;
const FIRST_RETRY = 500;
const LONGEST_RETRY = 32_000;

const readOptions = optionsReader(
  "export",
  {
    follow: flag(),
    keepTrying: flag(),
    lease: duration("10s", { min: 100, max: 3_600_000 }),
    retryFor: duration("3m"),
    signal: abortSignal,
    onProgress: optional(callable<NonNullable<ExportOptions["onProgress"]>>),
  },
  ["prefix", "action", "outcome", "since"],
);

type Settings = ReturnType<typeof readOptions> & { filter: AuditOptions; since: number | undefined };

export function readExportOptions(options: ExportOptions = {}): Settings {
  const settings = readOptions(options);
  const filter = { prefix: options.prefix, action: options.action, outcome: options.outcome };
  checkFilter(filter);
  // An age counts from now, so the reader must not remember it.
  return { ...settings, filter, since: optional(momentOf)(options.since, "since") };
}

export class Exporter {
  private readonly name: string;
  private readonly stopping = new AbortController();
  private readonly counts = { exported: 0, missed: 0 };
  private token = newToken();
  private owner: SinkOwner | undefined;
  private failures = 0;
  private failingSince = 0;
  /** Without `follow`: where the log ended at the start. Busy writers cannot keep the export from ending. */
  private goal: string | undefined;

  constructor(
    private readonly session: Session,
    private readonly key: string,
    private readonly target: SinkTarget,
    private readonly settings: Settings,
  ) {
    this.name = splitField(key)[1];
  }

  async run(): Promise<ExportOutcome> {
    const { signal } = this.settings;
    const stop = (): void => this.stopping.abort();
    const forget = this.session.engine.stopOnClose(async () => {
      stop();
      await running;
    });
    signal?.addEventListener("abort", stop);
    if (signal?.aborted) stop();
    const running = this.persevere().finally(async () => {
      await this.owner?.end();
      signal?.removeEventListener("abort", stop);
      forget();
    });
    return { status: await running, ...this.counts };
  }

  private get isStopping(): boolean {
    return this.stopping.signal.aborted;
  }

  private async persevere(): Promise<ExportOutcome["status"]> {
    while (!this.isStopping) {
      let pause: number;
      try {
        await this.withLull(async (lull) => {
          this.owner ??= await this.takeOver(lull);
          if (this.owner !== undefined) await this.exportWith(this.owner, lull);
        });
        return this.isStopping ? "stopped" : this.owner === undefined ? "busy" : "exported";
      } catch (error) {
        pause = await this.afterFault(error);
      } finally {
        await this.target.close();
      }
      await this.pause(pause);
    }
    return "stopped";
  }

  private async withLull(use: (lull: Lull) => Promise<void>): Promise<void> {
    const { engine } = this.session;
    const lull = new Lull(engine, this.settings.follow ? (await engine.open()).partitions : []);
    await use(lull).finally(() => lull.stop());
  }

  /** Waits out a lease that nobody renews. One that is renewed has a live owner, for whom only a follower waits. */
  private async takeOver(lull: Lull): Promise<SinkOwner | undefined> {
    const { session, key, token, settings } = this;
    const operation = { key, token, params: session.params({ action: "sink.claim", lease: settings.lease }) };
    const home = await homeOf(session);
    const { engine } = session;
    const claim: Claim<{ holder: Holder | false; detail: Reply | undefined; now: number }> = {
      engine,
      length: settings.lease,
      isHeldHere: true,
      ask: (receiver) => engine.send(SINK, operation, receiver, home),
      accept: (answer) => ({
        holder: isGranted(answer) && engine.renewer.hold(key, token, settings.lease, answer, home),
        detail: answer.detail,
        now: answer.now,
      }),
    };
    for (let seen: number | undefined; !this.isStopping; ) {
      const { holder, detail, now } = await acquire(claim);
      if (holder) return this.startSinkOwner(holder, detail);
      seen ??= Number(detail);
      if (!settings.follow && Number(detail) !== seen) break;
      // While nothing is logged, the next look that matters is when the owner's lease would end.
      await lull.pause(POLL_INTERVAL, this.stopping.signal, Number(detail) - now);
    }
    return undefined;
  }

  private async startSinkOwner(holder: Holder, stored: Reply | undefined): Promise<SinkOwner> {
    try {
      const progress: Progress = stored === undefined ? await this.firstNote() : JSON.parse(String(stored));
      this.token = newToken();
      return new SinkOwner(this.session, holder, this.target, progress);
    } catch (error) {
      holder.stop();
      throw error;
    }
  }

  private async firstNote(): Promise<Progress> {
    const starts = (await streamsOf(this.session.engine)).map((stream) => stream.start(this.settings.since));
    return { cursor: encodeCursor(await Promise.all(starts)), exported: 0, missed: 0 };
  }

  private async exportWith(owner: SinkOwner, lull: Lull): Promise<void> {
    const { follow, filter } = this.settings;
    if (!follow) {
      const ends = (await streamsOf(this.session.engine)).map((stream) => stream.end());
      this.goal ??= encodeCursor(await Promise.all(ends));
    }
    await owner.begin();
    while (!this.isStopping) {
      for await (const batch of owner.batches(filter)) {
        await this.afterBatch(batch, await owner.deliver(batch));
        if (this.isStopping || (this.goal !== undefined && hasReached(batch.cursor, this.goal))) return;
      }
      if (!follow) return;
      this.failures = 0;
      await lull.pause(POLL_INTERVAL, this.stopping.signal);
    }
  }

  private async afterBatch({ gaps, cursor }: Batch, rows: number): Promise<void> {
    const { engine } = this.session;
    this.failures = 0;
    this.counts.exported += rows;
    this.counts.missed += missedIn(gaps);
    if (gaps.length > 0) {
      const message = `${missedIn(gaps) || "Some"} audit events were gone before sink ${this.name} could export them. Export more often, or raise \`auditMaxSize\` or \`auditMaxAge\`.`;
      engine.warn(new OnceguardError("GAP", message));
    }
    this.settings.onProgress?.({ ...this.counts, lag: await readLag(engine, cursor) });
  }

  /** Returns how long to wait before the next try, or throws if there is to be none. */
  private async afterFault(thrown: unknown): Promise<number> {
    const { follow, keepTrying, retryFor } = this.settings;
    const isOurs = thrown instanceof OnceguardError;
    const error = isOurs
      ? thrown
      : new OnceguardError("HANDLER_FAILED", `Cannot export to ${this.name}: ${messageOf(thrown)}`, { cause: thrown });
    if (error.code === "CLOSED") this.stopping.abort();

    const wasReplaced = error.code === "LEASE_LOST" || this.owner?.isTrusted === false;
    if (wasReplaced) {
      await this.owner?.end();
      this.owner = undefined;
    } else if (!isTransient(error)) await this.owner?.report(error).catch(() => {}); // the warning below says the same

    if (this.failures === 0) this.failingSince = performance.now();
    const canPass = wasReplaced || (isOurs ? isTransient(thrown) : this.target.isTransient(thrown));
    const isHopeful = follow ? canPass || keepTrying : canPass && performance.now() - this.failingSince < retryFor;
    if (!isHopeful) throw error;
    this.session.engine.warn(error);
    return retryDelay(this.failures++, FIRST_RETRY, LONGEST_RETRY);
  }

  private async pause(ms: number): Promise<void> {
    await sleep(ms, undefined, { signal: this.stopping.signal }).catch(() => {});
  }
}
