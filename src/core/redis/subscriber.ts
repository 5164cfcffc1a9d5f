import { isTransient, OnceguardError } from "../errors.js";
import { backOff, childOf } from "./scope.js";
import type { Wire } from "./wire.js";

export type SubscriptionKind = "channel" | "pattern" | "sharded";

export interface SubscriptionEvents {
  /** `message` is `bytes` read as UTF-8, with U+FFFD for what is not. */
  onMessage(message: string, channel: string, bytes: Buffer): void;
  /** Messages published after `lastAlive` may have been missed. */
  onDown(reason: OnceguardError, lastAlive: Date): void;
  onUp(): void;
  /** Ends the subscription when it is refused for a reason that will not pass. Without this, it keeps trying. */
  onRefused?(error: OnceguardError): void;
  /** Whether nothing depends on the subscription just now. It then pings only often enough to stay open. */
  isIdle?(): boolean;
}

export interface Subscription {
  close(): Promise<void>;
}

interface SubscriptionPlan {
  channels: string[];
  kind: SubscriptionKind;
  heartbeat: number;
  open(signal: AbortSignal): Promise<Wire>;
}

interface Attached {
  wire: Wire;
  lastAlive: Date;
}

/** Proxies and load balancers close a connection that has been silent for a few minutes. */
const IDLE_HEARTBEAT = 60_000;

const COMMANDS = { channel: "subscribe", pattern: "psubscribe", sharded: "ssubscribe" } as const;

/** Resolves once subscribed, and stays so until closed or until `parent` aborts. Each wire subscribes just once. */
export async function subscribe(
  plan: SubscriptionPlan,
  events: SubscriptionEvents,
  parent: AbortSignal,
): Promise<Subscription> {
  const scope = childOf(parent);
  const { signal } = scope;

  async function restore(): Promise<Attached | undefined> {
    for (let failures = 0; !signal.aborted; failures++) {
      await backOff(failures, signal);
      try {
        return await attach(plan, events, signal);
      } catch (error) {
        if (signal.aborted || isTransient(error) || !events.onRefused) continue;
        scope.abort();
        events.onRefused(error as OnceguardError);
      }
    }
    return undefined;
  }

  async function maintain(first: Attached): Promise<void> {
    for (let attached: Attached | undefined = first; attached; ) {
      const reason = await attached.wire.ended;
      if (signal.aborted) return;
      events.onDown(reason, attached.lastAlive);
      attached = await restore();
      if (attached && !signal.aborted) events.onUp();
    }
  }

  try {
    const running = maintain(await attach(plan, events, signal));
    return {
      close() {
        scope.abort();
        return running;
      },
    };
  } catch (error) {
    scope.abort();
    throw error;
  }
}

async function attach(plan: SubscriptionPlan, events: SubscriptionEvents, signal: AbortSignal): Promise<Attached> {
  const wire = await plan.open(signal);
  const deliver = (channel: Buffer, bytes: Buffer): void => events.onMessage(String(bytes), String(channel), bytes);
  wire.client
    .on("messageBuffer", deliver)
    .on("smessageBuffer", deliver)
    .on("pmessageBuffer", (_pattern, channel, message) => deliver(channel, message));
  try {
    await wire.send(COMMANDS[plan.kind], plan.channels);
  } catch (error) {
    wire.end();
    throw error;
  }
  wire.client.on("moved", () =>
    wire.end(new OnceguardError("REDIS_UNAVAILABLE", "The channel moved to another node.")),
  );

  // A PING every heartbeat, each with one heartbeat to be answered. Even a refusal shows that the server is there.
  wire.setTimeout(plan.heartbeat);
  const attached = { wire, lastAlive: new Date() };
  const timer = setInterval(async () => {
    const sentAt = new Date();
    if (events.isIdle?.() && Number(sentAt) - Number(attached.lastAlive) < IDLE_HEARTBEAT) return;
    await wire.send("PING", []).catch(() => {});
    if (wire.usable) attached.lastAlive = sentAt;
  }, plan.heartbeat);
  void wire.ended.then(() => clearInterval(timer));
  return attached;
}
