import { drive } from "../harness/load.js";
import { memberFor, openPool } from "../harness/pool.js";
import { freshGuards, keyOf } from "./clients.js";

const n8nUrl = "https://n8n.example.com";

/**
 * `open(poolSize)` gives, for each connection, request => whether it succeeded. With `ownRuns`, each item comes from
 * another execution.
 */
function works(open) {
  const work = (request) => async (parameters) => {
    const { ownRuns, firstKey, stem, bytes = 20, poolSize } = parameters;
    const [pool, updateValue] = [await open(poolSize), { status: "completed", note: "x".repeat(bytes) }];
    const operation = async (index, lane) => {
      const track = memberFor(lane, pool);
      const parentExecution = { id: String(ownRuns ? index : 4711), workflowId: "Hk3vQ9xLm2Zp7RtB" };
      const itemId = keyOf(firstKey + index, stem);
      const { action, keySuffix } = request;
      if (
        !(await track({ action, keyPrefix: "shop:orders", itemId, keySuffix, TTL: 360, parentExecution, updateValue }))
      )
        throw new Error(`An ${action} failed.`);
    };
    return () => drive(operation, parameters);
  };
  return {
    add: work({ action: "add", keySuffix: "in_progress" }),
    check: work({ action: "check", keySuffix: "completed" }),
    update: work({ action: "update", keySuffix: "completed" }),
  };
}

export const contenders = {
  onceguard(place) {
    const fresh = freshGuards(place);
    return works(async () => {
      const { track } = await fresh();
      return [async (request) => (await track(request, { n8nUrl })).success];
    });
  },

  /** The template's commands, without n8n around them. Its add follows a check. */
  async "GET, SET, PUBLISH"({ url }) {
    const { Redis } = await import("ioredis");
    const STATUS = { add: "In_Progress_Marked", check: "Item_Not_Found", update: "completed" };
    const trackOn =
      (client) =>
      async ({ action, keyPrefix, itemId, keySuffix, TTL, parentExecution, updateValue }) => {
        const fullKey = `${keyPrefix}:${itemId}:${keySuffix}`;
        if (action !== "update" && (await client.get(fullKey)) !== null) return false;
        const timestamp = new Date().toISOString();
        if (action !== "check") {
          const value =
            action === "add" ? { status: "in_progress", startedAt: timestamp, parentExecution } : updateValue;
          await client.set(fullKey, JSON.stringify(value), "EX", TTL);
        }
        const record = {
          timestamp,
          utilityName: "ItemTracker",
          action,
          keyPrefix,
          itemId,
          fullKey,
          ttl_seconds: TTL,
          status: STATUS[action],
          parentExecution,
        };
        await client.publish("redis-audit-log", JSON.stringify(record));
        return true;
      };
    return works(await openPool(() => trackOn(new Redis(url))));
  },
};
