// The records of a server with one partition, seen from outside. The hash's name depends on the stored format.

const hashesOf = ({ client }) => client.keys("onceguard:*:records*");

/** Expired ones count until the sweep has removed them. */
export async function countRecords(redis) {
  let count = 0;
  for (const key of await hashesOf(redis)) count += await redis.client.hlen(key);
  return count;
}

export async function removeRecords(redis) {
  for (const key of await hashesOf(redis)) await redis.client.del(key);
}
