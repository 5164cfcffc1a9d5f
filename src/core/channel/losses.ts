import { OnceguardError } from "../errors.js";
import type { ChannelGap } from "./types.js";

const REPORT_INTERVAL = 1000;

/** Accounts for what a listener missed. Every dropped message is in one report, and overflow makes one a second. */
export class Losses {
  dropped = 0;
  #unreported = 0;
  #quietUntil = 0;
  #timer?: NodeJS.Timeout;

  constructor(
    private readonly channel: string,
    private readonly warn: (warning: OnceguardError) => void,
  ) {}

  overflowed(): void {
    this.dropped++;
    this.#unreported++;
    this.#timer ??= setTimeout(() => this.#reportOverflow(), Math.max(this.#quietUntil - performance.now(), 0));
  }

  /** Decoding it would damage it, and a channel has nowhere to keep it, so the report carries it. */
  notText(bytes: Buffer): void {
    this.dropped++;
    this.#report("left out a message that is not UTF-8", {
      reason: "not-utf8",
      dropped: 1,
      base64: bytes.toString("base64"),
    });
  }

  disconnected(from: Date): void {
    const to = new Date();
    const span = `from ${from.toISOString()} to ${to.toISOString()}`;
    this.#report(`is subscribed again. It may have missed messages published ${span}`, {
      reason: "disconnected",
      from,
      to,
    });
  }

  stopped(dropped: number): void {
    this.#reportOverflow();
    this.dropped += dropped;
    if (dropped > 0) this.#report(`stopped with ${messages(dropped)} not yet handled`, { reason: "stopped", dropped });
  }

  #reportOverflow(): void {
    const dropped = this.#unreported;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#unreported = 0;
    this.#quietUntil = performance.now() + REPORT_INTERVAL;
    if (dropped === 0) return;
    this.#report(`dropped ${messages(dropped)}: they came faster than they were handled`, {
      reason: "overflow",
      dropped,
    });
  }

  #report(what: string, gap: ChannelGap): void {
    this.warn(new OnceguardError("GAP", `The listener on ${JSON.stringify(this.channel)} ${what}.`, { value: gap }));
  }
}

function messages(count: number): string {
  return count === 1 ? "1 message" : `${count} messages`;
}
