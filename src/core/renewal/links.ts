// The renewal thread's connections: one for each guard that has held a lease.
import { performance } from "node:perf_hooks";
import { type Operation, Params } from "../engine/operation.js";
import { Program } from "../engine/program.js";
import { SecondLink } from "../engine/second-link.js";
import { isTransient, messageOf, OnceguardError } from "../errors.js";
import { RENEW_PARAMS } from "../lease/programs.js";
import { type ExtraOperation, type LinkOrder, type Report, sharedClock } from "./messages.js";
import type { Entry } from "./table.js";

const REPORT_INTERVAL = 60_000;

export class Links {
  private readonly links = new Map<number, SecondLink>();
  private readonly places = new Map<number, { link: number; prefix: string; program: Program }>();
  private readonly reportedAt = new Map<number, number>();
  private readonly programs = new Map<string, Program>();

  constructor(private readonly report: (news: Report) => void) {}

  obey(order: LinkOrder): void {
    if (order.do === "add link") this.links.set(order.link, new SecondLink(order.settings));
    else if (order.do === "add place") {
      const { link, prefix, lua } = order;
      const program = this.programs.get(lua.source) ?? new Program(lua);
      this.programs.set(lua.source, program);
      this.places.set(order.id, { link, prefix, program });
    } else if (order.do === "connect") void this.connect(order.link);
    else if (order.do === "close") this.close(order.link);
  }

  /** Answers with when the renewal was sent, on the shared clock, if it succeeded. */
  renew(entry: Entry, answer: (sentAt: number | "refused" | "unanswered") => void): void {
    // The table can be ahead of the messages.
    const place = this.places.get(entry.place);
    const link = place && this.links.get(place.link);
    if (place === undefined || link === undefined) {
      answer("unanswered");
      return;
    }
    link.send(place.program, operationOf(entry), place.prefix, {
      resolve: ({ outcome, sentAt }) =>
        answer(outcome === "renewed" ? sharedClock() - performance.now() + sentAt : "refused"),
      reject: (error) => {
        if (!isTransient(error)) this.reportFault(place.link, error);
        answer("unanswered");
      },
    });
  }

  /** Once for all the renewals that fail together. */
  private reportFault(link: number, error: unknown): void {
    const now = performance.now();
    if (now - (this.reportedAt.get(link) ?? Number.NEGATIVE_INFINITY) < REPORT_INTERVAL) return;
    this.reportedAt.set(link, now);
    const code = error instanceof OnceguardError ? error.code : "REDIS_ERROR";
    this.report({
      of: "fault",
      link,
      code,
      message: `The thread that renews leases cannot do so: ${messageOf(error)}`,
    });
  }

  /** A failure shows at the first renewal, which connects again. */
  private async connect(link: number): Promise<void> {
    await Promise.allSettled([this.links.get(link)?.open()]);
    this.report({ of: "connecting", link });
  }

  private close(link: number): void {
    void this.links.get(link)?.close();
    this.links.delete(link);
    this.reportedAt.delete(link);
    for (const [id, place] of this.places) if (place.link === link) this.places.delete(id);
  }
}

function operationOf({ key, token, extra }: Entry): Operation {
  if (extra === "") return { key, token, params: RENEW_PARAMS };
  const { fields, touches }: ExtraOperation = JSON.parse(extra);
  return { key, token, params: new Params(fields), touches };
}
