// Settings are read from INFO, since managed services block CONFIG. With several primaries the worst one counts.
import { evictionOf } from "../engine/eviction.js";
import { onlineReplicas } from "../engine/server.js";
import type { MemoryUse } from "./memory.js";
import { judgeMemory } from "./memory-check.js";
import type { Finding } from "./types.js";

type Info = Record<string, string>;
type Verdict = Omit<Finding, "check">;

const SEVERITY = { ok: 0, warning: 1, problem: 2 };
const LOSS_IS_FRESH_FOR = 86_400_000;
/** Senders retry for about this long. */
const LOSS_MATTERS_FOR = 7 * 86_400_000;

const ok = (summary: string): Verdict => ({ level: "ok", summary });
const warning = (summary: string, advice: string): Verdict => ({ level: "warning", summary, advice });
const problem = (summary: string, advice: string): Verdict => ({ level: "problem", summary, advice });

function version(info: Info): Verdict {
  if (info.valkey_version) return ok(`Valkey ${info.valkey_version}.`);
  const name = `Redis ${info.redis_version ?? "of an unknown version"}`;
  const [major = Number.NaN, minor = 0] = info.redis_version?.split(".").map(Number) ?? [];
  const upgrade = "Upgrade to Redis 6.2 or later, or to Valkey.";
  if (major < 6) return problem(`${name} is too old.`, upgrade);
  return major > 6 || minor >= 2 ? ok(`${name}.`) : warning(`${name} should work, but is not tested.`, upgrade);
}

function eviction(info: Info): Verdict {
  const { drops, policy } = evictionOf([info]);
  if (!info.maxmemory_policy) {
    const evicted = drops === "nothing" ? "" : `, and has evicted ${info.evicted_keys} keys`;
    return (evicted ? problem : warning)(
      `The server does not report its eviction policy${evicted}. If it may evict any key, finished work can run again.`,
      "Check at your provider that eviction is off, or is volatile-lru if you do not use the tracker.",
    );
  }
  if (drops === "nothing") return ok("No key is evicted.");
  if (drops === "keys with a TTL") {
    return warning(
      `${policy} spares the records of guards, but may evict the tracker's keys, which have a TTL.`,
      "If you use the tracker, set maxmemory-policy to noeviction.",
    );
  }
  return problem(
    `${policy} may evict any key, and finished work would then run again.`,
    "Turn eviction off (maxmemory-policy noeviction), or set volatile-lru.",
  );
}

function persistence(info: Info): Verdict {
  if (info.aof_last_write_status === "err" || info.rdb_last_bgsave_status === "err") {
    return problem(
      "The last write to disk failed, so the server may refuse changes.",
      "Check its log, and the space and permissions of its data folder.",
    );
  }
  if (info.aof_enabled === "1") {
    return ok("The append-only file is on. With appendfsync always, a power cut loses nothing either.");
  }
  return warning(
    `The append-only file is ${info.aof_enabled === "0" ? "off" : "not reported"}: a restart may forget finished work.`,
    "Set appendonly yes and appendfsync always, or turn on your provider's AOF persistence.",
  );
}

function replicas(info: Info, minReplicas: number): Verdict {
  if (info.role === "slave") return problem("This is a replica, which takes no writes.", "Connect to its primary.");
  const online = onlineReplicas(info);
  if (online < minReplicas) {
    return problem(
      `${online} online, and minReplicas is ${minReplicas}: no work starts.`,
      "Bring a replica back, or lower minReplicas.",
    );
  }
  if (online > 0) return ok(`${online} online.`);
  return warning(
    "None online: while this server is down no guarded work runs, and its disk is the only copy.",
    "If other machines depend on it, add a replica with Sentinel, Cluster or your provider's failover.",
  );
}

function data(lostAt: string | null): Verdict {
  const age = Date.now() - Date.parse(lostAt ?? "");
  if (!(age < LOSS_MATTERS_FOR)) return ok(lostAt === null ? "No loss has been noticed." : `No loss since ${lostAt}.`);
  return (age < LOSS_IS_FRESH_FOR ? problem : warning)(
    `At ${lostAt} Redis was found to have lost records, so work that finished before then can run again.`,
    "Check for repeated work. To prevent it, set appendonly yes and appendfsync always, and keep a replica online.",
  );
}

interface Facts {
  /** The INFO of each primary. */
  infos: readonly Info[];
  minReplicas?: number;
  /** Whether the server has refused WAIT. */
  blocksWait?: boolean;
  /** When a client last noticed that data was lost. */
  lostAt?: string | null;
  use?: MemoryUse | undefined;
}

/** One finding a check. */
export function examine({ infos, minReplicas = 0, blocksWait = false, lostAt = null, use }: Facts): Finding[] {
  const worst = (judge: (info: Info) => Verdict): Verdict =>
    infos.map(judge).reduce((found, next) => (SEVERITY[next.level] > SEVERITY[found.level] ? next : found));
  const replication = worst((info) => replicas(info, minReplicas));
  const unconfirmed = (minReplicas > 0 ? problem : warning)(
    "The server does not allow WAIT, so nothing confirms that a replica has a change, and a failover can forget it.",
    "Allow this user the WAIT command, if your provider offers it.",
  );
  return [
    { check: "version", ...worst(version) },
    { check: "eviction", ...worst(eviction) },
    { check: "memory", ...worst((info) => judgeMemory(info, use)) },
    { check: "persistence", ...worst(persistence) },
    { check: "replicas", ...(blocksWait && replication.level === "ok" ? unconfirmed : replication) },
    { check: "data", ...data(lostAt) },
  ];
}
