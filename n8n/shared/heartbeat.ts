// Renews leases from another thread. n8n runs a node's items without yielding, which can stop this thread's timers
// for longer than a lease.
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { type Loss, messageOf, type Ticket } from "../../src/core/index.js";
import type { RedisSettings } from "./guards.js";
import { IDLE_MS } from "./pool.js";

export type Order =
  | { beat: number; do: "keep"; redis: RedisSettings; tickets: Ticket[]; uptime: number }
  | { beat: number; do: "drop"; token: string }
  | { beat: number; do: "stop" };
export type Report = { beat: number; lost: string[]; loss: Loss };

/** Names the tokens that were refused or could not be renewed in time. Without tokens, it is all of them. */
type OnLost = (reason: string, tokens?: string[]) => void;

const REASONS = { refused: "it was reset or taken over", unanswered: "Redis did not answer in time to renew it" };

const listeners = new Map<number, OnLost>();
let lastBeat = 0;
let thread: Worker | undefined;
let idle: NodeJS.Timeout | undefined;

function startThread(): Worker {
  const started = new Worker(join(__dirname, "heartbeat-thread.js"));
  started.on("message", ({ beat, lost, loss }: Report) => listeners.get(beat)?.(REASONS[loss], lost));
  started.on("error", (error) => {
    thread = undefined;
    for (const onLost of listeners.values()) onLost(`the thread that renews it failed: ${messageOf(error)}`);
  });
  started.unref();
  return started;
}

function endThread(): void {
  if (listeners.size > 0) return;
  void thread?.terminate();
  thread = undefined;
}

/** Keeps tickets alive until they are dropped. */
export class Heartbeat {
  private readonly beat = ++lastBeat;
  private readonly unsent: Ticket[] = [];

  constructor(
    private readonly redis: RedisSettings,
    private readonly onLost: OnLost,
  ) {}

  keep(ticket: Ticket): void {
    listeners.set(this.beat, this.onLost);
    // A timer would not fire before the next node blocks this thread.
    if (this.unsent.push(ticket) === 1) queueMicrotask(() => this.flush());
  }

  drop({ token }: Ticket): void {
    this.flush();
    thread?.postMessage({ beat: this.beat, do: "drop", token } satisfies Order);
  }

  stop(): void {
    this.unsent.length = 0;
    if (!listeners.delete(this.beat)) return;
    thread?.postMessage({ beat: this.beat, do: "stop" } satisfies Order);
    idle = idle?.refresh() ?? setTimeout(endThread, IDLE_MS).unref();
  }

  private flush(): void {
    if (this.unsent.length === 0) return;
    thread ??= startThread();
    thread.postMessage({
      beat: this.beat,
      do: "keep",
      redis: this.redis,
      tickets: this.unsent.splice(0),
      uptime: process.uptime(),
    } satisfies Order);
  }
}
