// The renewal thread's connections: one for each guard that has had a lease long enough to need renewing.
import { performance } from "node:perf_hooks";
import { Program } from "../engine/program.js";
import { SecondLink } from "../engine/second-link.js";
import { type Step, Terms } from "../engine/step.js";
import { isTransient, messageOf, OnceguardError } from "../errors.js";
import { type ExtraStep, type LinkOrder, type Report, sharedClock } from "./messages.js";
import type { Entry } from "./table.js";

const RENEW_TERMS = new Terms({ action: "lease.renew" });

export class Links {
  private readonly links = new Map<number, SecondLink>();
  private readonly places = new Map<number, { link: number; prefix: string; program: Program }>();
  private readonly programs = new Map<string, Program>();

  constructor(private readonly report: (news: Report) => void) {}

  obey(order: LinkOrder): void {
    if (order.do === "add link") this.links.set(order.link, new SecondLink(order.settings));
    else if (order.do === "add place") {
      const { link, prefix, fragments } = order;
      const text = JSON.stringify(fragments);
      const program = this.programs.get(text) ?? new Program(...fragments);
      this.programs.set(text, program);
      this.places.set(order.id, { link, prefix, program });
    } else if (order.do === "connect") void this.connect(order.link);
    else if (order.do === "close") this.close(order.link);
  }

  /** `sentAt` is on the shared clock. */
  async renew(entry: Entry): Promise<{ sentAt: number } | "refused" | "unanswered"> {
    // The table can be ahead of the messages.
    const place = this.places.get(entry.place);
    const link = place && this.links.get(place.link);
    if (place === undefined || link === undefined) return "unanswered";
    try {
      const { outcome, sentAt } = await link.run(place.program, stepOf(entry), place.prefix);
      return outcome === "renewed" ? { sentAt: sharedClock() - performance.now() + sentAt } : "refused";
    } catch (error) {
      const code = error instanceof OnceguardError ? error.code : "REDIS_ERROR";
      if (!isTransient(error)) this.report({ of: "fault", link: place.link, code, message: messageOf(error) });
      return "unanswered";
    }
  }

  /** A failure shows at the first renewal, which connects again. */
  private async connect(link: number): Promise<void> {
    await Promise.allSettled([this.links.get(link)?.open()]);
    this.report({ of: "connecting", link });
  }

  private close(link: number): void {
    void this.links.get(link)?.close();
    this.links.delete(link);
    for (const [id, place] of this.places) if (place.link === link) this.places.delete(id);
  }
}

function stepOf({ key, token, extra }: Entry): Step {
  if (extra === "") return { key, token, terms: RENEW_TERMS };
  const { fields, touches }: ExtraStep = JSON.parse(extra);
  return { key, token, terms: new Terms(fields), touches };
}
