// Finds the primary through Sentinels, and leaves it as soon as they name another: a replaced primary goes on accepting
// writes for some seconds, and then loses them. The client library believes the first Sentinel that answers, even a
// stale one, and moves only when the failover has ended.
import { OnceguardError } from "../errors.js";
import type { Endpoint } from "./address.js";
import { dial, unlessForbidden } from "./dial.js";
import { unreachable } from "./faults.js";
import type { Failover, Router, Standing } from "./link.js";
import { dialSentinel, type Opinion, poll } from "./sentinel-poll.js";
import type { LinkSettings } from "./settings.js";
import { singleRouter } from "./single.js";
import { subscribe } from "./subscriber.js";
import type { Wire } from "./wire.js";

/** How long the other Sentinels get, after the first answer, to offer a newer one. */
const GRACE = 100;
/** The same, where the answer of every Sentinel matters. */
const LONG_GRACE = 750;
/** For this long an older answer is taken for a Sentinel that lags. After it, for a group that was set up afresh. */
const LAG = 10_000;

export async function sentinelRouter(service: string, settings: LinkSettings, signal: AbortSignal): Promise<Router> {
  const wires = new Set<Wire>();
  let latest: Opinion | undefined;
  let confirmedAt = 0;

  function askAll(grace: number, scope: AbortSignal): Promise<Opinion[]> {
    const all = [...settings.endpoints, ...(latest?.livePeers ?? []), ...(latest?.deadPeers ?? [])];
    const sentinels = [...new Map(all.map((each) => [each.label, each])).values()];
    // The address may spell a dead one differently, so only those known to be alive are waited for.
    const awaited = latest && grace === LONG_GRACE ? [latest.sentinel, ...latest.livePeers] : sentinels;
    return poll({ sentinels, awaited, grace }, service, settings, scope);
  }

  function adopt(opinions: Opinion[]): Opinion {
    const opinion = opinions.reduce((best, each) => (each.epoch > best.epoch ? each : best));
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

  const locate = async (scope: AbortSignal): Promise<Opinion> => adopt(await askAll(GRACE, scope));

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

  const failover: Failover = {
    primaryOf: () => (latest as Opinion).primary.label,
    replicasOf: () => latest?.replicas,
    async standingOf(primary) {
      const opinions = await askAll(LONG_GRACE, signal);
      return adopt(opinions).primary.label === primary ? standingIn(opinions, primary) : "replaced";
    },
  };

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
  return { ...singleRouter(find, first, settings.timeout, signal), failover };
}

/** Until the promotion, only the Sentinel that leads a failover knows of it. So "primary" takes all that are alive. */
function standingIn(opinions: Opinion[], primary: string): Standing {
  if (opinions.some(({ failing }) => failing === primary)) return "replaced";
  // Cut off from most of their group, these would not hear of a failover on the other side.
  if (opinions.every(({ livePeers, deadPeers }) => deadPeers.length > livePeers.length + 1)) return "replaced";
  const hasAnswered = ({ label }: Endpoint): boolean => opinions.some(({ sentinel }) => sentinel.label === label);
  return opinions.some(({ livePeers }) => livePeers.every(hasAnswered)) ? "primary" : "unsure";
}
