import { setMaxListeners } from "node:events";
import type { ServerResponse } from "node:http";
import { Refusal } from "./problem.js";
import { whenEnded } from "./response-end.js";

const MAX_OPEN_CALLS = 4096;

/** The calls that last as long as their client likes: waits and streams. They are bounded, and a drain ends them. */
export class OpenCalls {
  isDraining = false;
  readonly #open = new Map<ServerResponse, AbortController>();

  /** A signal that aborts when the response has ended, the client has left, or the service stops. */
  signalFor(response: ServerResponse): AbortSignal {
    const shared = this.#open.get(response);
    if (shared !== undefined) return shared.signal;
    if (this.isDraining) throw stopping();
    if (this.#open.size >= MAX_OPEN_CALLS) {
      throw new Refusal(429, "LIMIT_EXCEEDED", `This copy already has ${MAX_OPEN_CALLS} waits and streams open.`);
    }
    if (response.closed) throw left();
    const controller = new AbortController();
    // Each item of a bulk call listens to it.
    setMaxListeners(0, controller.signal);
    this.#open.set(response, controller);
    whenEnded(response, () => {
      this.#open.delete(response);
      controller.abort(left());
    });
    return controller.signal;
  }

  drain(): void {
    this.isDraining = true;
    for (const controller of this.#open.values()) controller.abort(stopping());
  }
}

export function stopping(): Refusal {
  return new Refusal(503, "CLOSED", "This copy of the service is stopping. Send the request again.");
}

/** Nobody reads this answer. 499 is what proxies log for it. */
function left(): Refusal {
  return new Refusal(499, "CLOSED", "The client closed the connection.");
}
