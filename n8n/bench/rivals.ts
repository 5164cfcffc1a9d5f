// The rivals are the shortest chains of n8n's own nodes that do the job, and are shorter than the public templates.
import type { Stack } from "../test/support/stack.js";
import { node } from "../test/support/workflow.js";

export async function redisNodes(stack: Stack, port: number = stack.redis.port) {
  const credentials = await stack.n8n.credential("redis", { host: "127.0.0.1", port });
  const redis = (operation: string, parameters: object, name = operation) =>
    node(name, "redis", { operation, ...parameters }, { credentials });
  const get = (key: string, keyType = "string") => redis("get", { propertyName: "seen", key, keyType });
  const set = (key: string, value: string, name?: string) =>
    redis("set", { key, value, keyType: "string", expire: true, ttl: 360 }, name);
  const isNew = node("New?", "if", {
    conditions: {
      options: { typeValidation: "loose", version: 2 },
      combinator: "and",
      conditions: [
        { leftValue: "={{ $json.seen }}", operator: { type: "string", operation: "empty", singleValue: true } },
      ],
    },
  });
  return {
    credentials,
    redis,
    get,
    set,
    /** GET drops the item's fields, so SET needs `ownKey`, which reaches back for them. */
    getIfSet: (key: string, ownKey: string, value: string) => [get(key), isNew, set(ownKey, value)],
  };
}
