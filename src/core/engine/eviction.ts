// What INFO says about the keys that a server drops when it fills up. Only the policies of Redis itself are known. Other
// servers have their own, such as Upstash's optimistic-volatile and Dragonfly's eviction, and both of those drop any key.

type Info = Record<string, string>;

const FROM_BEST_TO_WORST = ["nothing", "keys with a TTL", "any key"] as const;
const KNOWN_POLICY = /^(volatile|allkeys)-(lru|lfu|lrm|random|ttl)$/;

export interface Eviction {
  drops: (typeof FROM_BEST_TO_WORST)[number];
  policy: string;
}

export const NO_EVICTION: Eviction = { drops: "nothing", policy: "noeviction" };

/** The worst of these primaries. */
export function evictionOf(infos: readonly Info[]): Eviction {
  const rank = ({ drops }: Eviction): number => FROM_BEST_TO_WORST.indexOf(drops);
  return infos.map(evictionOfOne).reduce((worst, next) => (rank(next) > rank(worst) ? next : worst), NO_EVICTION);
}

function evictionOfOne({ maxmemory_policy: policy, maxmemory, evicted_keys }: Info): Eviction {
  if (!policy) {
    // Some versions of Redis Enterprise hide the policy however it is set, so no setting could end a refusal. Once such
    // a server has evicted, keys with a TTL are known to be at risk, since every policy that evicts takes those.
    return Number(evicted_keys) > 0 ? { drops: "keys with a TTL", policy: "not reported" } : NO_EVICTION;
  }
  if (policy === "noeviction") return NO_EVICTION;
  const family = KNOWN_POLICY.exec(policy)?.[1];
  if (family === undefined) return { drops: "any key", policy };
  // To Redis, 0 means no limit. A managed service that leaves `maxmemory` out has one all the same.
  if (maxmemory === "0") return NO_EVICTION;
  return { drops: family === "volatile" ? "keys with a TTL" : "any key", policy };
}
