// Asks Sentinels what they know of a service.
import { setTimeout as sleep } from "node:timers/promises";
import { OnceguardError } from "../errors.js";
import { type Endpoint, tcpEndpoint } from "./address.js";
import { fieldsOf } from "./commands.js";
import { dial, unlessForbidden } from "./dial.js";
import { mostTelling } from "./faults.js";
import { childOf } from "./scope.js";
import type { LinkSettings } from "./settings.js";
import type { Wire } from "./wire.js";

/** What one Sentinel says. */
export interface Opinion {
  sentinel: Endpoint;
  primary: Endpoint;
  /** Rises with each failover. */
  epoch: number;
  /** The label of the primary that it is replacing, or is about to. */
  failing: string | undefined;
  /** How many replicas it knows, dead ones included; undefined if the user may not ask. */
  replicas: number | undefined;
  livePeers: Endpoint[];
  deadPeers: Endpoint[];
}

interface Poll {
  sentinels: Endpoint[];
  /** Those of them that get `grace` more milliseconds after the first answer. */
  awaited: Endpoint[];
  grace: number;
}

/** Resolves with at least one opinion. */
export async function poll(
  { sentinels, awaited, grace }: Poll,
  service: string,
  settings: LinkSettings,
  parent: AbortSignal,
): Promise<Opinion[]> {
  const scope = childOf(parent);
  const opinions: Opinion[] = [];
  const collect = async (sentinel: Endpoint): Promise<void> => {
    opinions.push(await ask(sentinel, service, settings, scope.signal));
  };
  const asked = new Map(sentinels.map((sentinel) => [sentinel.label, collect(sentinel)]));
  try {
    await Promise.any(asked.values());
    await Promise.race([
      Promise.allSettled(awaited.map(({ label }) => asked.get(label))),
      sleep(grace, undefined, { signal: scope.signal }).catch(() => {}),
    ]);
    return opinions;
  } catch (error) {
    throw mostTelling((error as AggregateError).errors);
  } finally {
    scope.abort();
  }
}

async function ask(sentinel: Endpoint, service: string, settings: LinkSettings, signal: AbortSignal): Promise<Opinion> {
  const wire = await dialSentinel(sentinel, settings, signal);
  const [stateReply, address, peersReply = []] = (await Promise.all([
    wire.send("SENTINEL", ["MASTER", service]).catch(unlessForbidden),
    wire.send("SENTINEL", ["GET-MASTER-ADDR-BY-NAME", service]),
    wire.send("SENTINEL", ["SENTINELS", service]).catch(unlessForbidden),
  ])) as [string[] | undefined, [string, string] | null, string[][] | undefined];
  if (!address) {
    throw new OnceguardError("INVALID_ADDRESS", `The Sentinel at ${sentinel.label} watches no service of that name.`);
  }
  const state = fieldsOf(stateReply ?? []);
  const peers = peersReply.map(fieldsOf);
  const endpointOf = ({ ip = "", port }: Record<string, string>): Endpoint => tcpEndpoint(ip, Number(port));
  return {
    sentinel,
    primary: tcpEndpoint(address[0], Number(address[1])),
    epoch: Number(state["config-epoch"] ?? 0),
    failing: /failover_in_progress|o_down/.test(state.flags ?? "") ? endpointOf(state).label : undefined,
    replicas: stateReply && Number(state["num-slaves"]),
    livePeers: peers.filter(({ flags }) => !flags?.includes("s_down")).map(endpointOf),
    deadPeers: peers.filter(({ flags }) => flags?.includes("s_down")).map(endpointOf),
  };
}

/** Sentinels have their own login, or none, or share the primary's. */
export async function dialSentinel(endpoint: Endpoint, settings: LinkSettings, signal: AbortSignal): Promise<Wire> {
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
