import { OnceguardError, overLimit } from "../errors.js";
import { forLatest } from "../latest.js";
import type { Session } from "../session.js";
import { isoTime } from "../time.js";
import { isObject } from "./json.js";
import { type Job, runAtOnce, runInOrder } from "./operations.js";
import { Plan, type TrackSettings } from "./plan.js";
import { type Request, readRequest } from "./request.js";
import { respond } from "./response.js";
import type { TrackRefusal, TrackResponse } from "./types.js";

const MAX_REQUESTS = 100_000;
/** Faults of one request. Any other is the server's, and must not pass for an answer. */
const OWN_FAULTS = ["INVALID_ARGUMENT", "LIMIT_EXCEEDED", "WRONG_TYPE"];

/** Formatting a date costs more than the rest of a request, and many requests share a millisecond. */
const isoTimeOf = forLatest(isoTime);

export class Tracker {
  private plan: Plan | undefined;

  constructor(private readonly session: Session) {}

  async one(request: Request, settings: TrackSettings): Promise<TrackResponse> {
    const { engine } = this.session;
    const store = await engine.open();
    if (engine.server.eviction.drops !== "nothing") await this.refuseUnsafeWrite(request);
    const job = this.jobFor(request, settings);
    return respond(engine, job, await (engine.connection.isSharded ? runInOrder : runAtOnce)(engine, store, job));
  }

  async many(requests: readonly unknown[], settings: TrackSettings): Promise<(TrackResponse | TrackRefusal)[]> {
    if (requests.length > MAX_REQUESTS) throw overLimit("The call", requests.length, "requests", MAX_REQUESTS);
    // Across shards a request is several operations, so those for one item have to take turns.
    const turns = this.session.engine.connection.isSharded ? new Map<string, Promise<unknown>>() : undefined;
    const start = async (given: unknown): Promise<TrackResponse> => {
      const request = readRequest(given);
      const run = (): Promise<TrackResponse> => this.one(request, settings);
      const response = turns?.get(request.stem)?.then(run, run) ?? run();
      turns?.set(request.stem, response);
      return response;
    };

    let fault: OnceguardError | undefined;
    const responses = await Promise.all(
      Array.from(requests, (given) =>
        start(given).catch((error: unknown): TrackRefusal => {
          if (!(error instanceof OnceguardError)) throw error;
          const { code, message } = error;
          if (!OWN_FAULTS.includes(code) && !fault?.outcomeUnknown) fault = error;
          const itemId = (isObject(given) ? given.itemId : undefined) ?? null;
          return { success: false, itemId, errorMessage: message, error: { code, message } };
        }),
      ),
    );
    if (fault === undefined) return responses;
    const { code, message, outcomeUnknown } = fault;
    throw new OnceguardError(code, message, { cause: fault, outcomeUnknown, value: responses });
  }

  private jobFor(request: Request, settings: TrackSettings): Job {
    if (!this.plan?.fits(request, settings)) this.plan = new Plan(this.session, request, settings);
    return { request, plan: this.plan, recordStart: this.plan.recordStart(request, isoTimeOf(Date.now())) };
  }

  /** Asks the server again first: the user may just have followed the advice. Reads wait too, to keep their order. */
  private async refuseUnsafeWrite({ action }: Request): Promise<void> {
    const { engine } = this.session;
    await engine.server.refresh();
    if (engine.server.eviction.drops === "nothing" || action === "check" || action === "delete") return;
    const once = engine.server.eviction.drops === "any key" ? "set it to volatile-lru and use `once`" : "use `once`";
    throw new OnceguardError(
      "EVICTION_UNSAFE",
      `This Redis may evict keys that have a TTL (maxmemory-policy ${engine.server.eviction.policy}), so the tracker would ` +
        `forget items silently. Set maxmemory-policy to noeviction; or ${once}, whose records have no TTL; or accept ` +
        "the risk with `allowEviction`.",
    );
  }
}
