// Finds the primary through Sentinels, and leaves it as soon as they name another: a replaced primary goes on accepting
// writes for some seconds, and then loses them. The client library believes the first Sentinel that answers, even a
// stale one, and moves only when the failover has ended.
import { setTimeout as sleep } from "node:timers/promises";
import { OnceguardError } from "../errors.js";
import { type Endpoint, tcpEndpoint } from "./address.js";
import { fieldsOf } from "./commands.js";
import { dial, unlessForbidden } from "./dial.js";
import { mostTelling, unreachable } from "./faults.js";
import type { Router } from "./link.js";
import { childOf } from "./scope.js";
import type { LinkSettings } from "./settings.js";
import { singleRouter } from "./single.js";
import { subscribe } from "./subscriber.js";
import type { Wire } from "./wire.js";

/** How long the other Sentinels get, after the first answer, to offer a newer one. */
const GRACE = 100;
/** For this long an older answer is taken for a Sentinel that lags. After it, for a group that was set up afresh. */
const LAG = 10_000;

interface Opinion {
  primary: Endpoint;
  /** Rises with each failover. */
  epoch: number;
  sentinel: Endpoint;
  peers: Endpoint[];
}

export async function sentinelRouter(service: string, settings: LinkSettings, signal: AbortSignal): Promise<Router> {
  const wires = new Set<Wire>();
  let latest: Opinion | undefined;
  let confirmedAt = 0;

  async function locate(scope: AbortSignal): Promise<Opinion> {
    const known = new Map([...settings.endpoints, ...(latest?.peers ?? [])].map((each) => [each.label, each]));
    const opinion = await poll([...known.values()], service, settings, scope);
    if (latest && opinion.epoch < latest.epoch && performance.now() - confirmedAt < LAG) return latest;
    latest = opinion;
    confirmedAt = performance.now();
    for (const wire of wires) {
      if (wire.label !== latest.primary.label) {
        wire.end(new OnceguardError("REDIS_UNAVAILABLE", `Redis at ${wire.label} is no longer the primary.`));
      }
    }
    return latest;
  }

  async function find(scope: AbortSignal): Promise<Wire> {
    const { primary } = await locate(scope);
    const { wire, isPrimary } = await dial(primary, settings, scope);
    if (!isPrimary || latest?.primary.label !== primary.label) {
      throw wire.end(unreachable(primary.label, "a failover is under way"));
    }
    wires.add(wire);
    void wire.ended.then(() => wires.delete(wire));
    return wire;
  }

  const first = await find(signal);
  const recheck = (): void => void locate(signal).catch(() => {});
  await subscribe(
    {
      // The Sentinel that leads a failover says the first at once, and the second only when it has finished.
      channels: ["+promoted-slave", "+switch-master"],
      kind: "channel",
      heartbeat: settings.heartbeat,
      open: async (scope) => dialSentinel((await locate(scope)).sentinel, settings, scope),
    },
    { onMessage: recheck, onDown() {}, onUp: recheck },
    signal,
  ).catch(unlessForbidden);
  return singleRouter(find, first, settings.timeout, signal);
}

async function poll(
  sentinels: Endpoint[],
  service: string,
  settings: LinkSettings,
  parent: AbortSignal,
): Promise<Opinion> {
  const scope = childOf(parent);
  const opinions: Opinion[] = [];
  const asked = sentinels.map(async (sentinel) => {
    opinions.push(await ask(sentinel, service, settings, scope.signal));
  });
  try {
    await Promise.any(asked);
    await Promise.race([Promise.allSettled(asked), sleep(GRACE, undefined, { signal: scope.signal }).catch(() => {})]);
    return opinions.reduce((best, opinion) => (opinion.epoch > best.epoch ? opinion : best));
  } catch (error) {
    throw mostTelling((error as AggregateError).errors);
  } finally {
    scope.abort();
  }
}

async function ask(sentinel: Endpoint, service: string, settings: LinkSettings, signal: AbortSignal): Promise<Opinion> {
  const wire = await dialSentinel(sentinel, settings, signal);
  const [state, address, peers = []] = (await Promise.all([
    wire.send("SENTINEL", ["MASTER", service]).catch(unlessForbidden),
    wire.send("SENTINEL", ["GET-MASTER-ADDR-BY-NAME", service]),
    wire.send("SENTINEL", ["SENTINELS", service]).catch(unlessForbidden),
  ])) as [string[] | undefined, [string, string] | null, string[][] | undefined];
  if (!address) {
    throw new OnceguardError("INVALID_ADDRESS", `The Sentinel at ${sentinel.label} watches no service of that name.`);
  }
  return {
    primary: tcpEndpoint(address[0], Number(address[1])),
    epoch: Number(fieldsOf(state ?? [])["config-epoch"] ?? 0),
    sentinel,
    peers: peers.map(fieldsOf).map(({ ip = "", port }) => tcpEndpoint(ip, Number(port))),
  };
}

/** Sentinels have their own login, or none, or share the primary's. */
async function dialSentinel(endpoint: Endpoint, settings: LinkSettings, signal: AbortSignal): Promise<Wire> {
  const shared = { ...settings, database: 0, timeout: settings.connectTimeout };
  const own = { ...shared, user: settings.sentinelUser, password: settings.sentinelPassword };
  const { wire, mode } = await dial(endpoint, own, signal).catch((error: OnceguardError) => {
    if (error.code !== "AUTH_FAILED" || own.password || !shared.password) throw error;
    return dial(endpoint, shared, signal);
  });
  if (mode === "sentinel") return wire;
  throw wire.end(
    new OnceguardError("INVALID_ADDRESS", `${endpoint.label} is not a Sentinel. Remove the service name.`),
  );
}
